-- Saves a running job's progress. Returns 0, and saves nothing, if the worker
-- no longer holds the job. A resend saves the same again.

local worker, batch, index, id, progress = arg(), arg(), number(), arg(), arg()

local state = call('HGET', HELD, batch .. '.left')
if not state or state:match(' (.*)'):sub(index + 1, index + 1) == '1'
  or (tonumber(call('ZSCORE', LEASES, worker)) or 0) == 0 then
  return 0
end
despite_full()
call('HSET', PROGRESS, id, progress)
return 1
