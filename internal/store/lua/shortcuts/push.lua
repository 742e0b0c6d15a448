-- push.lua for a steady producer of plain jobs, whose call costs less than
-- setting up the prelude does. It takes the same arguments, and gives the same
-- answer; or false, with nothing written.
--
-- The producer still calls push.lua every second, which sees to the rest: the
-- receipt's expiry, the sweep, the history, and a wake-up that was lost.

local skew, signals, producer, call_number, salt = ARGV[1], ARGV[3], ARGV[5], ARGV[6], ARGV[7]
local meta = redis.call('HMGET', META, 'format', 'max_backlog', 'seq', 'inline')
local receipt = redis.call('HGET', PRODUCERS, producer)
if meta[1] ~= '1' or (meta[2] or '0') ~= '0' or not receipt or tonumber(receipt:match('^%d+')) >= tonumber(call_number) then
  return false
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew
local seq, inline, count, chunks = tonumber(meta[3]) or 0, tonumber(meta[4]) or 0, 0, {}
for i = 10, #ARGV, 3 do
  local n = tonumber(ARGV[i])
  chunks[#chunks + 1] = string.format('%d %d %d %d %s ', seq + count + 1, n, n, now, salt) .. ARGV[i + 1]
  count = count + n
end

local answer = string.format('{"first":%d,"stored":%d}', seq + 1, count)
redis.call('RPUSH', INLET, unpack(chunks))
redis.call('HSET', META, 'seq', string.format('%d', seq + count), 'inline', string.format('%d', inline + count))
redis.call('HSET', PRODUCERS, producer, call_number .. ' ' .. answer)
if inline == 0 then -- or else the word is out already
  wake(true, signals)
end
return answer
