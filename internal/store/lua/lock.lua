-- Takes, renews or frees a lock. The key has no TTL, which a server may evict.
-- Returns 0 if the owner has the lock or has freed it, -1 if it has lost it,
-- or else the milliseconds left to the other owner. A resend finds its own token.

local lock = KEYS[1]
local skew, action, token, lease, signals = tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew
local state = redis.call('HMGET', lock, 'owner', 'expiry')
local mine, left = state[1] == token, (tonumber(state[2]) or 0) - now

if action == 'free' then
  if mine then
    redis.call('DEL', lock)
    redis.pcall('PUBLISH', signals, lock)
  end
  return 0
elseif action == 'renew' and not mine then
  return -1
elseif not mine and left > 0 then
  return left
end
redis.call('HDEL', lock, '') -- a full Redis judges a script by its first write
redis.call('HSET', lock, 'owner', token, 'expiry', now + lease)
return 0
