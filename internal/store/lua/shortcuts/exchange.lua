-- A worker that a push has just woken settles nothing and finds one small chunk.
-- That wait is what users feel, and costs less than setting up the prelude does.
-- So it is done here, to the same effect. Anything else falls through, with
-- nothing written, to exchange.lua.
if ARGV[5] == 'woken' and ARGV[9] == '' then -- and no rule
  local skew, worker, call_name, lease, free = ARGV[1], ARGV[6], ARGV[7], ARGV[8], tonumber(ARGV[11])
  local meta = redis.call('HMGET', META, 'format', 'minute', 'inline', 'active',
    'paused', 'rule', 'concurrency', 'rate', 'key_rate', 'next_start', 'timer', 'tick', 'intake')
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew
  local inline = tonumber(meta[3]) or 0
  local plain = meta[1] == '1' and tonumber(meta[2]) == math.floor(now / 60000) and inline > 0 and inline < free
  for i = 5, 13 do
    plain = plain and (meta[i] or '0') == '0'
  end

  local chunk = plain and redis.call('EXISTS', READY, TURNS, SUSPECTS) == 0 and redis.call('LINDEX', INLET, 0)
  if chunk and chunk:match('^%d+ %d+ (%d+)') == meta[3] and tonumber(redis.call('HGET', HELD, 'call')) == call_name - 1
    and (redis.call('ZSCORE', LEASES, worker) or '0') ~= '0' then
    local name, state = call_name .. 'r', meta[3] .. ' '
    redis.call('DEL', INLET)
    redis.call('HSET', HELD, 'call', call_name, name, chunk, name .. '.left', state)
    redis.call('HSET', META, 'inline', '0', 'active', (meta[4] or 0) + inline)
    redis.call('ZADD', LEASES, now + lease, worker)
    redis.call('SADD', IDLE, worker)
    return { string.format('{"now":%d}', now), { name, state, chunk } }
  end
end
