-- Reads batches that a worker holds, as many as fit in one call.
-- Returns how many names it went through, then the batches found. Changes nothing.

local names = list()

local reply, bytes, records = { 0 }, 0, 0
for i, name in ipairs(names) do
  local batch, count = read_batch(name)
  if batch then
    reply[#reply + 1], bytes, records = batch, bytes + #batch[3], records + count
  end
  reply[1] = i
  if bytes >= BUDGET / 2 or records >= RECORDS / 2 then
    break
  end
end
return reply
