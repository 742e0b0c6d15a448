-- Reads one page of the jobs in one place, after a cursor that stays right
-- while jobs come and go. Changes nothing.
-- Returns chunks for the inlet; else members, scores, IDs, records and bodies.

local place, after_score, after_member, limit, reverse = arg(), arg(), arg(), number(), number() == 1

if place == 'inlet' then
  local chunk = find_chunk(tonumber(after_score) or 0)
  local per_chunk = chunk and math.max(1, meta.inline / call('LLEN', INLET))
  return chunk and call('LRANGE', INLET, chunk.index, chunk.index + math.min(math.ceil(limit / per_chunk), 128)) or {}
end

local key = ({ ready = READY, suspects = SUSPECTS, lanes = LANES, throttled = THROTTLED, delayed = DELAYED, dead = DEAD, done = DONE })[place]

-- Lua's own order follows the server's locale; a sorted set's is by bytes.
local function before(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then
      return a:byte(i) < b:byte(i)
    end
  end
  return #a < #b
end

local rank = reverse and call('ZCARD', key) or 0
if after_score ~= '' then
  local low, high = call('ZCOUNT', key, '-inf', '(' .. after_score), call('ZCOUNT', key, '-inf', after_score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local member = call('ZRANGE', key, middle, middle)[1]
    if before(member, after_member) or member == after_member and not reverse then
      low = middle + 1
    else
      high = middle
    end
  end
  rank = low
end

limit = math.min(limit, RECORDS)
local from, to = reverse and math.max(0, rank - limit) or rank, reverse and rank - 1 or rank + limit - 1
local found = to >= 0 and call('ZRANGE', key, from, to, 'WITHSCORES') or {}
local members, scores, ids = {}, {}, {}
for i = 1, #found / 2 do
  local member = found[2 * i - 1]
  members[i], scores[i], ids[i] = member, found[2 * i], member
  if key == LANES or key == THROTTLED then
    local length, start = member:match('^(%d+):()')
    ids[i] = member:sub(start + length + (key == LANES and 13 or 14))
  end
end
return ids[1] and { members, scores, ids, call('HMGET', JOBS, unpack(ids)), call('HMGET', BODIES, unpack(ids)) } or {}
