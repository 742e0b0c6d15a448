-- Removes a worker, unless it still holds jobs: those are left to its lease.
-- Returns 1 if the worker is gone. A resend finds it gone.

local worker = arg()

if not call('ZSCORE', LEASES, worker) then
  return 1
end
despite_full()
write('SREM', IDLE, worker)
if meta.isolator == worker then
  meta.isolator = 0
end

local gone = call('HLEN', HELD) == call('HEXISTS', HELD, 'call') + call('HEXISTS', HELD, 'reaper')
if gone then
  call('DEL', HELD)
  write('ZREM', LEASES, worker)
  write('HDEL', WORKERS, worker)
  if kind ~= 'queue' and kind ~= 'list' and groups()[group]
    and not call('XPENDING', SOURCE, group, '-', '+', 1, consumer(worker))[1] then
    redis.call('XGROUP', 'DELCONSUMER', SOURCE, group, consumer(worker))
  end
end
stirred = call('EXISTS', LEASES) == 1 -- it may have been the one woken for a job
commit()
return gone and 1 or 0
