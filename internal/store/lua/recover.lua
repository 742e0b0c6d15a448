-- Settles jobs of a worker whose lease was ended. Returns 1 if every settlement
-- applied. A resend, or a second recoverer, finds them settled and changes nothing.

local worker, reaper = arg(), arg()

if tonumber(call('ZSCORE', LEASES, worker)) ~= 0 then
  return 0
end
despite_full()
local all = settle()
write('HSET', HELD, 'reaper', reaper .. ' 0')
stirred = true
commit()
return all and 1 or 0
