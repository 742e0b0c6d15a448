-- Looks at one page of a user's list, skip values in from its oldest end, and
-- removes those that contain a text. Returns how many it looked at, how many it
-- removed, and the size of the largest. A resend goes on to the next page.

local text, skip, count, tombstone = arg(), number(), number(), arg()
local from_left = group == 'right'

despite_full()
local values = from_left and call('LRANGE', SOURCE, skip, skip + count - 1) or call('LRANGE', SOURCE, -skip - count, -skip - 1)
local doomed, largest = {}, 1
for i, value in ipairs(values) do
  largest = math.max(largest, #value)
  if value:find(text, 1, true) then
    doomed[#doomed + 1] = from_left and skip + i - 1 or -skip - #values + i - 1
  end
end

if skip == 0 and #doomed == #values then
  call('LTRIM', SOURCE, from_left and #values or 0, from_left and -1 or -#values - 1)
elseif doomed[1] then
  for _, index in ipairs(doomed) do
    call('LSET', SOURCE, index, tombstone)
  end
  call('LREM', SOURCE, from_left and #doomed or -#doomed, tombstone)
end
if doomed[1] then
  meta.cancelled = meta.cancelled + #doomed
  commit()
end
return { #values, #doomed, largest }
