-- Ends the lease of a worker that has not renewed since it was seen expired, and
-- gives its recovery to one other worker, for as long as that one lives.
-- Returns how many workers have died at that task since it last made headway, or
-- -1 if it is not the caller's. A resend finds that it is.

local worker, seen, reaper = arg(), number(), arg()

local expiry = tonumber(call('ZSCORE', LEASES, worker))
if expiry ~= seen and expiry ~= 0 then
  return -1
end
local before, deaths = (call('HGET', HELD, 'reaper') or reaper .. ' 0'):match('(%S+) (%d+)')
if before ~= reaper then
  if (tonumber(call('ZSCORE', LEASES, before)) or 0) > now then
    return -1
  end
  deaths = deaths + 1
end
despite_full()
call('ZADD', LEASES, 0, worker)
call('SREM', IDLE, worker)
call('HSET', HELD, 'reaper', reaper .. ' ' .. deaths)
return tonumber(deaths)
