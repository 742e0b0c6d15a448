-- Sets fields of meta (pause, limits, the replay window, the key rule), and hands
-- the given keys to more jobs if their limit now allows. Returns nothing.
-- A resend sets the same again.

local fields, keys = list(), list()

despite_full()
for i = 1, #fields, 2 do
  local field, value = fields[i], tonumber(fields[i + 1])
  if (field == 'rate' or field == 'period') and value ~= meta[field] then
    meta.next_start = 0 -- the old rate's next start may be far away
  end
  meta[field] = value
end
for _, key in ipairs(keys) do
  local lane = doc(HOLDERS, key)
  if lane then
    advance(key, lane)
  end
end
stirred = true
commit()
redis.pcall('PUBLISH', signals, META)
return 1
