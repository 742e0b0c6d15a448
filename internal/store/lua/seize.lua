-- Ends the lease of a worker that has not renewed since it was seen expired.
-- From then on only others can settle its jobs. Returns 1 if the lease is
-- ended, by this call or an earlier one.

local worker, seen = arg(), number()

local expiry = tonumber(call('ZSCORE', LEASES, worker))
if expiry ~= seen and expiry ~= 0 then
  return 0
end
despite_full()
call('ZADD', LEASES, 0, worker)
call('SREM', IDLE, worker)
return 1
