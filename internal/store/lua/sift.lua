-- Looks at up to one page of a user's list, skip values in from its oldest end, and
-- removes those that contain a text. Returns how many it looked at, how many it
-- removed, and the size of the largest. A resend goes on to the next page.

local text, skip, count, tombstone = arg(), number(), number(), arg()
local from_left = group == 'right'
local MARKS = 32 -- each walks to its place from an end of the list

despite_full()
local values = from_left and call('LRANGE', SOURCE, skip, skip + count - 1) or call('LRANGE', SOURCE, -skip - count, -skip - 1)
local seen, doomed, largest = 0, {}, 1
local at_end = skip == 0 -- all that are doomed so far lie at the list's end, where a trim removes them
while seen < #values and (at_end or #doomed < MARKS) do
  local value = values[from_left and seen + 1 or #values - seen]
  local matches = value:find(text, 1, true)
  if at_end and not matches and doomed[1] then
    break
  end
  doomed[#doomed + 1] = matches and (from_left and skip + seen or -skip - seen - 1) or nil
  seen, at_end, largest = seen + 1, at_end and matches, math.max(largest, #value)
end
if not doomed[1] then
  return { seen, 0, largest }
end

if at_end then
  call('LTRIM', SOURCE, from_left and seen or 0, from_left and -1 or -seen - 1)
else
  for _, index in ipairs(doomed) do
    call('LSET', SOURCE, index, tombstone)
  end
  -- LREM compares every value on its way, so it starts from the nearer end.
  local left_is_nearer = from_left == (skip < call('LLEN', SOURCE) / 2)
  call('LREM', SOURCE, left_is_nearer and #doomed or -#doomed, tombstone)
end
meta.cancelled = meta.cancelled + #doomed
commit()
return { seen, #doomed, largest }
