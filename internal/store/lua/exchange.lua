-- A worker's one call: renews its lease, settles what it finished, and fetches.
-- Returns JSON (Reply in worker.go), then the batches fetched.
--
-- Calls are numbered and serial. A repeat changes nothing and returns the same
-- batches. A gap means that Redis lost writes: the worker must look at what it
-- holds before it goes on.

local worker, call_name, lease, rule, salt = arg(), arg(), number(), arg(), arg()
local free, ahead, mode, listen, draining = number(), number(), arg(), number() == 1, number() == 1
local info, min_idle, refreshed = arg(), number(), arg() -- info comes with a patrol

local reply, batches = { now = now }, {}
local function answer()
  return { cjson.encode(reply), unpack(batches) }
end

local expiry = tonumber(call('ZSCORE', LEASES, worker)) or 0
local noted, this = tonumber(call('HGET', HELD, 'call')), tonumber(call_name) -- negative if that call found a gap
if expiry == 0 or not noted then
  reply.lost = true
  return answer()
end
local last = math.abs(noted)
if this < last then
  return answer()
end

-- Whoever takes the token must pass it on. Taking it also lets the script run on a full Redis.
local had_token = redis.call('DEL', WAKE) == 1
write('ZADD', LEASES, now + lease, worker)

if this ~= last + 1 then
  reply.more, reply.gap, stirred = true, this > last or noted < 0, had_token
  for _, purpose in ipairs({ 'r', 'a', 's' }) do
    batches[#batches + 1] = read_batch(call_name .. purpose)
  end
  write('HSET', HELD, 'call', reply.gap and -this or this)
  commit()
  return answer()
end

reply.gap = not settle() or nil
write('HSET', HELD, 'call', reply.gap and -this or this)
sweep()
run_timers()

local is_group = kind == 'topic' or kind == 'stream'
local patrol = info ~= ''
local lost_before = meta.lost

if (meta.rule ~= 0 and meta.rule or '') ~= rule then
  reply.refused, mode = true, 'none'
end
if meta.paused == 1 or reply.gap then
  mode = 'none'
end

local function regroup()
  create_group(meta.cursor ~= 0 and meta.cursor or '0')
  reply.regrouped, reply.more = true, true
end
if is_group and (patrol or meta.claiming == 1) then
  meta.claiming = 1 -- the next fetch with room looks for abandoned entries
  if not groups()[group] then
    regroup()
  end
end

local function take_inlet(batch, score, rival)
  if kind == 'queue' then
    return take_chunks(batch, score, rival)
  elseif rival and score < LEVEL then -- a record left the inlet before what is still there
    return false
  elseif kind == 'list' then
    return take_values(batch, salt)
  end
  local empty = take_entries(batch, salt, worker, meta.claiming == 1 and min_idle)
  meta.claiming, reply.more = batch.claimed and 1 or 0, reply.more or batch.claimed
  if batch.groupless then
    regroup()
  end
  return empty
end

-- A start that comes a little late does not push back the ones after it.
local function slack(period)
  return math.min(20, period / 100)
end

local function take_turn(batch, rate, score)
  local member, place = first_throttled(rate)
  local start = now
  if member then
    write('ZREM', THROTTLED, member)
    add_record(batch, place:sub(15))
    if meta.key_rate > 0 then
      start = math.max(score % LEVEL, now - slack(meta.key_period)) + meta.key_period / meta.key_rate
    end
  end
  offer(rate, start)
end

-- The rate keys of the highest priority whose turn it is, with their scores. Each gets
-- one turn before any gets another, which the clock is too coarse to see to.
local function next_round(count)
  local first = tonumber(call('ZRANGE', TURNS, 0, 0, 'WITHSCORES')[2])
  return first and call('ZRANGEBYSCORE', TURNS, '-inf', first - first % LEVEL + LEVEL - 1, 'WITHSCORES', 'LIMIT', 0, count) or {}
end

-- Merges the ready records, the rate keys whose turn it is and the inlet, by priority and then by age.
local function fill(batch, from_inlet, has_records)
  local last = math.min(batch.room, RECORDS) - 1
  local round, turn = has_records and next_round(last + 1) or {}, 1
  if has_records and not round[1] and (not from_inlet or kind == 'queue' and meta.inline == 0) then -- nothing to merge
    batch.ids = call('ZRANGE', READY, 0, last)
    if batch.ids[1] then
      add_part(batch, '@' .. table.concat(batch.ids, ' @') .. ' ', #batch.ids)
      call('ZREMRANGEBYRANK', READY, 0, #batch.ids - 1)
    end
    return
  end

  local ready = has_records and call('ZRANGE', READY, 0, last, 'WITHSCORES') or {}
  local taken, inlet_at = 0, -math.huge
  while has_room(batch) do
    local id, score, turn_score = ready[2 * taken + 1], tonumber(ready[2 * taken + 2]), tonumber(round[turn + 1])
    local by_turn = turn_score and (not id or turn_score < score)
    if by_turn then
      id, score = '', turn_score
    end
    if from_inlet and not reply.drained and (not id or score >= inlet_at) then
      reply.drained = take_inlet(batch, score, id) or nil
      if id and kind == 'queue' and not reply.drained then
        inlet_at = open_chunk(call('LINDEX', INLET, 0)).at
      end
    end
    if not id or not has_room(batch) then
      break
    elseif by_turn then
      take_turn(batch, round[turn], turn_score)
      turn = turn + 2
      if not round[turn] then
        round, turn = next_round(last + 1), 1
      end
    else
      add_record(batch, id)
      taken = taken + 1
    end
  end
  if taken > 0 then
    call('ZREMRANGEBYRANK', READY, 0, taken - 1)
  end
end

local function hold(batch, purpose, counter)
  if batch.count > 0 then
    local name, state, text = call_name .. purpose, batch.count .. ' ', table.concat(batch.parts)
    write('HSET', HELD, name, text)
    write('HSET', HELD, name .. '.left', state)
    meta[counter] = meta[counter] + batch.count
    batches[#batches + 1] = batch_reply(name, state, text, batch.ids)
  end
end

-- Under a rule, new jobs pass through one worker at a time, in order, to be given their keys.
local sorts = rule ~= '' or kind == 'topic' and call('HGET', LOG, 'options') == '1'
reply.sorts = sorts or nil
if meta.intake == 1 and meta.sorting == 0 and mode == 'run' then
  admit_sorted()
  reply.more = reply.more or meta.intake == 1
end
if sorts and mode == 'run' and meta.sorting == 0 then
  local batch = new_batch(RECORDS)
  if meta.intake == 1 and keyed_rule then
    take_unsorted(batch)
  end
  reply.drained = take_inlet(batch) or nil
  hold(batch, 's', 'sorting')
end

local room = mode == 'run' and free or mode == 'alone' and 1 or 0
if meta.concurrency + meta.rate + meta.key_rate == 0 then
  room = room + (mode == 'run' and ahead or 0)
else
  reply.limited = true
end
local wanted = room
if meta.concurrency > 0 then
  room = math.min(room, meta.concurrency - meta.active)
end
local interval = meta.rate > 0 and meta.period / meta.rate or 0
local start = math.max(meta.next_start, now - slack(meta.period))
if interval == 0 and start <= now then
  meta.next_start = 0
end
if start > now then
  room = 0
elseif interval > 0 then
  room = math.min(room, math.floor((now - start) / interval) + 1)
end

save()
local has_records = call('EXISTS', JOBS) == 1
local batch = new_batch(room)
if room > 0 and mode == 'alone' then
  local id = call('ZPOPMIN', SUSPECTS)[1]
  if id then
    add_record(batch, id)
  end
  hold(batch, 'a', 'active')
elseif room > 0 then
  fill(batch, not sorts, has_records)
  hold(batch, 'r', 'active')
end
if interval > 0 and batch.count > 0 then
  meta.next_start = start + batch.count * interval
end

-- One worker at a time empties its process to run a job that was in two crashes.
if meta.isolator == worker and mode ~= 'wait' then
  meta.isolator = 0
end
if has_records and (mode == 'run' or mode == 'alone') and meta.isolator == 0 and call('EXISTS', SUSPECTS) == 1 then
  reply.isolate = true
  meta.isolator = batch.count > 0 and mode == 'alone' and 0 or worker
end

local timer_due = meta.timer > 0 and meta.timer <= now or meta.sweep > 0 and meta.sweep <= now
local satisfied = batch.count >= wanted or batch.count < room and not has_room(batch)
reply.more = reply.more or timer_due or wanted > 0 and satisfied or nil
reply.timer, reply.tick = meta.timer > 0 and math.ceil(meta.timer) or nil, meta.tick > 0 and meta.tick or nil

local function has_work()
  return meta.inline + meta.intake > 0 or kind ~= 'queue' and not reply.drained
    or has_records and call('ZCARD', READY) + call('ZCARD', TURNS) + call('ZCARD', SUSPECTS) > 0
end
if meta.next_start > now and has_work() then
  reply.timer = math.min(reply.timer or math.huge, math.ceil(meta.next_start))
end

-- A worker that could take no more hands the watch to an idle one.
local idle = meta.paused == 1 or not satisfied
write(idle and listen and 'SADD' or 'SREM', IDLE, worker)
stirred = not idle and (meta.timer + meta.tick > 0 and (had_token or stirred or batch.count > 0) or has_work())

if draining then
  reply.empty = meta.active + meta.sorting == 0 and not reply.more
    and (meta.paused == 1 or not has_work() and call('EXISTS', THROTTLED) == 0) or nil
end

if patrol then
  write('HSET', WORKERS, worker, info)
  local leases = call('ZRANGE', LEASES, 0, 99, 'WITHSCORES')
  for i = 1, #leases, 2 do
    local ends = tonumber(leases[i + 1])
    if ends > now then
      reply.next_expiry = ends
      break
    end
    reply.expired = reply.expired or {}
    reply.expired[leases[i]] = ends
  end
  local orders = call('HGETALL', ORDERS)
  reply.orders = orders[1] and to_map(orders)

  if is_group then
    -- Long runs would look abandoned to an outside XAUTOCLAIM. Each patrol refreshes one page of them.
    local ids = {}
    for i, pending in ipairs(call('XPENDING', SOURCE, group, refreshed == '' and '-' or '(' .. refreshed, '+', 2000, consumer(worker))) do
      ids[i] = pending[1]
    end
    reply.refreshed = ids[2000]
    if ids[1] then
      ids[#ids + 1] = 'JUSTID'
      call('XCLAIM', SOURCE, group, consumer(worker), 0, unpack(ids))
    end
    reply.unfinished = trim() or reply.refreshed ~= nil or nil
  end
end
reply.missed = meta.lost > lost_before and meta.lost - lost_before or nil

commit()
return answer()
