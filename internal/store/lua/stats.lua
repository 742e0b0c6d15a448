-- Returns JSON: meta, and the counts that the other keys give. Changes nothing.

local due = call('ZCOUNT', DELAYED, '-inf', now)
local delayed = call('ZCARD', DELAYED) - due

local stats = stored
stats.now, stats.delayed, stats.ready = now, delayed, backlog() - delayed
stats.blocked, stats.throttled = call('ZCARD', LANES), call('ZCARD', THROTTLED)
stats.dead, stats.kept = call('ZCARD', DEAD), call('ZCARD', DONE)
stats.workers = call('ZCOUNT', LEASES, now, '+inf')
stats.next_start, stats.timer = nil, nil
for _, text in ipairs({ 'rule', 'cursor', 'isolator' }) do
  stats[text] = meta[text] ~= 0 and meta[text] or nil
end

-- The oldest ready job is first in the inlet, or first at some priority.
local function note(at)
  stats.oldest = at and math.min(at, stats.oldest or at) or stats.oldest
end
if meta.inline > 0 then
  note(open_chunk(call('LINDEX', INLET, 0)).at)
end
note(due > 0 and lowest(DELAYED))
note(lowest(SUSPECTS) and lowest(SUSPECTS) % 2 ^ 42)
local from = '-inf'
for _ = 1, 32 do
  local score = tonumber(call('ZRANGEBYSCORE', READY, from, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2])
  if not score then
    break
  end
  note(score % 2 ^ 42)
  from = score - score % 2 ^ 42 + 2 ^ 42
end
return cjson.encode(stats)
