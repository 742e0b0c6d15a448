-- Renews a worker's lease. Returns 0 if the worker has lost it. It touches one
-- key, so it still runs while a Cluster slot migrates. A resend only renews again.

local leases = KEYS[1]
local skew, worker, lease = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])

if (tonumber(redis.call('ZSCORE', leases, worker)) or 0) == 0 then
  return 0
end
local time = redis.call('TIME')
redis.call('ZREM', leases, '') -- a full Redis judges a script by its first write
redis.call('ZADD', leases, time[1] * 1000 + math.floor(time[2] / 1000) + skew + lease, worker)
return 1
