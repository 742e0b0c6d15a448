-- The commonest push, one chunk on a queue where nothing else is due, costs less
-- than setting up the prelude does. So it is done here, to the same effect.
-- Anything else falls through, with nothing written, to push.lua.
if #ARGV == 11 and ARGV[9] == 'chunk' and ARGV[8] == '0' then
  local skew, signals, producer, call_number, salt, count, frames = ARGV[1], ARGV[3], ARGV[5], ARGV[6], ARGV[7], ARGV[10], ARGV[11]
  local meta = redis.call('HMGET', META, 'format', 'minute', 'sweep', 'max_backlog', 'seq', 'inline')
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew
  local receipt = redis.call('HGET', PRODUCERS, producer)

  if meta[1] == '1' and tonumber(meta[2]) == math.floor(now / 60000) and now < (tonumber(meta[3]) or 0)
    and (meta[4] or '0') == '0' and receipt and receipt:match('^%d+') + 1 == tonumber(call_number) then
    local seq = meta[5] or 0
    local first = string.format('%d', seq + 1)
    local answer = '{"first":' .. first .. ',"stored":' .. count .. '}'
    redis.call('RPUSH', INLET, first .. ' ' .. count .. ' ' .. count .. string.format(' %d ', now) .. salt .. ' ' .. frames)
    redis.call('HSET', META, 'seq', seq + count, 'inline', (meta[6] or 0) + count)
    redis.call('HSET', PRODUCERS, producer, call_number .. ' ' .. answer)
    redis.call('ZADD', EXPIRY, now + RECEIPT_LIFE, 'p' .. producer)
    wake(true, signals)
    return answer
  end
end
