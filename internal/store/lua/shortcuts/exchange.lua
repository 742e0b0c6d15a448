-- exchange.lua for a worker that a push has just woken, which settles nothing and
-- finds one small chunk or none. That wait is what users feel, and the work costs less than
-- setting up the prelude does. Gives the same answer; or false, with nothing written.

local skew, worker, call_name, lease, free = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local meta = redis.call('HMGET', META, 'format', 'minute', 'inline', 'active',
  'paused', 'rule', 'concurrency', 'rate', 'key_rate', 'next_start', 'timer', 'tick', 'intake')
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew
local inline = tonumber(meta[3]) or 0
local plain = meta[1] == '1' and inline <= free and (inline == 0 or tonumber(meta[2]) == math.floor(now / 60000))
for i = 5, 13 do
  plain = plain and (meta[i] or '0') == '0'
end

if not plain or redis.call('EXISTS', READY, TURNS, SUSPECTS) > 0 or tonumber(redis.call('HGET', HELD, 'call')) ~= call_name - 1
  or (redis.call('ZSCORE', LEASES, worker) or '0') == '0' then
  return false
end

local batch
if inline == 0 then
  redis.call('ZREM', LEASES, '') -- lets the script run on a full Redis, as the DEL below does
  redis.call('HSET', HELD, 'call', call_name)
else
  local name, state, chunk = call_name .. 'r', meta[3] .. ' ', redis.call('LINDEX', INLET, 0)
  if chunk:match('^%d+ %d+ (%d+)') ~= meta[3] then
    return false
  end
  redis.call('DEL', INLET)
  redis.call('HSET', HELD, 'call', call_name, name, chunk, name .. '.left', state)
  redis.call('HSET', META, 'inline', '0', 'active', string.format('%d', (meta[4] or 0) + inline))
  batch = { name, state, chunk }
end
redis.call('ZADD', LEASES, string.format('%d', now + lease), worker)
redis.call(inline == free and 'SREM' or 'SADD', IDLE, worker)
return { string.format('{"now":%d,"more":%s}', now, tostring(inline == free)), batch }
