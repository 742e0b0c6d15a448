-- The life of a record: a job that is anything but plain and new.
-- Record in record.go names its fields.

local LEVEL = 2 ^ 42 -- one step of priority in a score, above any time in ms
local SMALL = 4096 -- bodies above this stay out of Lua's way, behind a pointer

local function job_id(seq, salt)
  return string.format('%012x-%s', seq, salt)
end

-- LANES and THROTTLED hold many lines each, told apart by this prefix.
local function line(name)
  return #name .. ':' .. name
end

local function first_throttled(rate)
  local prefix = line(rate)
  local member = call('ZRANGEBYLEX', THROTTLED, '[' .. prefix, '(' .. prefix .. 'g', 'LIMIT', 0, 1)[1]
  return member, member and member:sub(#prefix + 1)
end

local function set_body(id, job, body)
  if body:byte(1) == 114 then -- r: the client stored it already
    job.blob = body:sub(2)
  elseif #body > SMALL then
    job.blob = '+' .. id
    write('HSET', BODIES, job.blob, body)
    body = 'r' .. job.blob
  end
  write('HSET', BODIES, id, body)
end

local function drop_body(id, job)
  write('HDEL', BODIES, id, job.blob)
  job.blob = nil
end

local function expire_at(at, what)
  write('ZADD', EXPIRY, at, what)
  alarm('sweep', at)
end

-- Makes a job fetchable, placed by its priority and then by the time at.
local function make_ready(id, job, at)
  local priority = job.priority or 0
  stirred = true
  if (job.crashes or 0) >= 2 then
    write('ZADD', SUSPECTS, at - priority * LEVEL, id)
  elseif job.rate then
    job.turn = string.format('%03x%011x', 1000 - priority, at)
    put(JOBS, id, job)
    write('ZADD', THROTTLED, 0, line(job.rate) .. job.turn .. id)
    if not call('ZSCORE', RATES, job.rate) then
      call('ZADD', TURNS, 'LT', now - priority * LEVEL, job.rate)
    end
  else
    write('ZADD', READY, at - priority * LEVEL, id)
  end
end

-- Lines a rate key up for its next start, at the time at.
local function offer(rate, at)
  local _, place = first_throttled(rate)
  if place and at <= now then
    write('ZADD', TURNS, at - (1000 - tonumber(place:sub(1, 3), 16)) * LEVEL, rate)
    return
  end
  write('ZREM', TURNS, rate)
  if at > now then
    call('ZADD', RATES, 'GT', at, rate)
    alarm('timer', at)
  end
end

local function set_depth(key, lane, depth)
  lane.waiting = depth
  if depth > 0 then
    write('ZADD', DEPTHS, depth, key)
  else
    write('ZREM', DEPTHS, key)
  end
end

local NO_OPTIONS = {}
local admitted = {} -- for each key, the last member that left its lane in this call

-- Hands a key to the jobs that wait for it, as far as its limit allows. They
-- go to the back of the ready jobs, so busy keys take turns with the rest.
local function advance(key, lane)
  while lane.waiting > 0 and #lane.holders < math.max(meta.key_concurrency, 1) do
    -- Reading on from the last member lets the removals gather in one command.
    if buffers[LANES] and buffers[LANES][1] == 'ZADD' then
      call(nil, LANES)
    end
    local prefix = line(key)
    local member = redis.call('ZRANGEBYLEX', LANES, '(' .. (admitted[key] or prefix), '+', 'LIMIT', '0', '1')[1]
    local id = member:sub(#prefix + 14)
    admitted[key] = member
    write('ZREM', LANES, member)
    set_depth(key, lane, lane.waiting - 1)
    lane.holders[#lane.holders + 1] = id
    make_ready(id, member:byte(#prefix + 13) == 46 and NO_OPTIONS or doc(JOBS, id), now)
  end
  put(HOLDERS, key, lane.holders[1] and lane or false)
end

local function position(lane, id)
  for i = 1, #lane.holders do
    if lane.holders[i] == id then
      return i
    end
  end
end

-- Under a rule that gives keys, a record may not join its key before the older jobs
-- in the inlet have theirs. Until then it waits in the intake, a part of LANES that
-- no key can name: under u if it has yet to be sorted itself, and else under s.
-- Its turn there is even for a job from the inlet, and odd for one that came between two.
local INTAKE = '14:\255'
local keyed_rule = meta.rule ~= 0 and meta.rule:find('^key')

local function intake_member(id, job)
  return INTAKE .. job.intake .. '+' .. id
end

local function intake_turn(n)
  meta.joined = meta.joined + 1
  return string.format('%012x%012x', n, meta.joined)
end

-- Puts a job in the intake if it must wait there. A sorter says what its turn was.
local function detain(id, job, turn)
  if kind ~= 'queue' and kind ~= 'list' or not job.key and (job.sorted or not keyed_rule) then
    return false
  end
  if not turn then
    local values = kind == 'list' and call('LLEN', SOURCE) or 0
    if job.key and meta.intake == 0 and not ((keyed_rule or job.sorted) and meta.inline + meta.sorting + values > 0) then
      return false
    end
    turn = intake_turn(2 * (kind == 'list' and meta.taken + values or meta.seq) + 1)
  end
  job.intake, meta.intake, stirred = (job.key and 's' or 'u') .. turn, 1, true
  put(JOBS, id, job)
  write('ZADD', LANES, 0, intake_member(id, job))
  return true
end

-- Takes a job that is due: it is ready, unless it must wait for its key.
-- turn is its turn in the intake, if it has one already, or false if it needs none.
local function enqueue(id, job, at, turn)
  local lane = job.key and (doc(HOLDERS, job.key) or { holders = {}, waiting = 0 })
  if not lane or not position(lane, id) then
    if turn ~= false and detain(id, job, turn) then
      return
    elseif lane then
      put(HOLDERS, job.key, lane)
      if lane.waiting > 0 or #lane.holders >= math.max(meta.key_concurrency, 1) then
        meta.joined = meta.joined + 1
        -- A full stop says that the job can be made ready without reading its record.
        job.lane = string.format((job.priority or job.rate or job.crashes) and '%012x+' or '%012x.', meta.joined)
        put(JOBS, id, job)
        write('ZADD', LANES, 0, line(job.key) .. job.lane .. id)
        set_depth(job.key, lane, lane.waiting + 1)
        return
      end
      lane.holders[#lane.holders + 1] = id
    end
  end
  make_ready(id, job, at)
end

local function enqueue_at(id, job, due, turn)
  if due <= now then
    return enqueue(id, job, now, turn)
  end
  write('ZADD', DELAYED, due, id)
  stirred = stirred or meta.timer == 0 or due < meta.timer
  alarm('timer', due)
end

-- The clock is rounded down, so one more millisecond keeps a job from starting early.
local function after(delay)
  return (delay or 0) > 0 and now + delay + 1 or now
end

-- Where a waiting job stands: its sorted set, its member and its score.
local function place_of(id, job)
  for _, place in ipairs({
    { LANES, job.lane and line(job.key) .. job.lane .. id },
    { LANES, job.intake and intake_member(id, job) },
    { THROTTLED, job.turn and line(job.rate) .. job.turn .. id },
    { READY, id }, { DELAYED, id }, { SUSPECTS, id },
  }) do
    local score = place[2] and call('ZSCORE', place[1], place[2])
    if score then
      return place[1], place[2], tonumber(score)
    end
  end
end

local function state_in(key)
  return not key and 'active' or key == DELAYED and 'delayed' or 'ready'
end

-- Takes a job out of wherever it waits. False if it does not: it is active.
local function withdraw(id, job)
  local key, member = place_of(id, job)
  if not key then
    return false
  end
  call('ZREM', key, member)
  if key == LANES and member:sub(1, #INTAKE) ~= INTAKE then
    local lane = doc(HOLDERS, job.key)
    set_depth(job.key, lane, lane.waiting - 1)
    put(HOLDERS, job.key, lane)
  elseif key == THROTTLED and not first_throttled(job.rate) then
    write('ZREM', TURNS, job.rate)
  end
  return true
end

-- Who holds a unique value, now or at an earlier time, and whether for a window.
local function claim_on(unique, at)
  local id, ends = (doc(UNIQUE, unique) or ''):match('^(%S+) ?(%d*)$')
  if id and (ends == '' or tonumber(ends) > (at or now)) then
    return id, ends ~= ''
  end
end

local function release_unique(id, unique)
  if doc(UNIQUE, unique) == id then -- a debounce may have taken it over
    put(UNIQUE, unique, false)
  end
end

local function release_key(id, key)
  local lane = doc(HOLDERS, key)
  local i = lane and position(lane, id)
  if i then
    table.remove(lane.holders, i)
    advance(key, lane)
  end
end

-- Frees what an unfinished job holds.
local function release(id, job)
  if job.key then
    release_key(id, job.key)
  end
  if job.unique then
    release_unique(id, job.unique)
  end
  if job.expires then
    write('ZREM', EXPIRY, 'x' .. id)
    job.expires = nil
  end
end

-- Tells those who wait for a job that it has ended. A small result goes along.
local function notify(id, job, result)
  if job.watchers then
    local hint = META .. id .. (result and #result <= SMALL and '\255' .. result or '')
    for client in job.watchers:gmatch('%w+') do
      redis.pcall('PUBLISH', signals .. ':' .. client, hint)
    end
    job.watchers = nil
  end
end

local function erase(id, job)
  if job.state then
    write('ZREM', job.state == 'dead' and DEAD or DONE, id)
    write('HDEL', RESULTS, id)
  end
  put(JOBS, id, false)
  drop_body(id, job)
  write('HDEL', PROGRESS, id)
end

-- Ends a job as done, cancelled, expired, discarded or skipped, and counts it.
local function finish(id, job, state, result)
  meta[state] = meta[state] + 1
  release(id, job)
  notify(id, job, state == 'done' and result)
  local keep = job.keep
  if not keep then
    return erase(id, job)
  end
  job.state, job.ended = state, now
  put(JOBS, id, job)
  if not job.history then
    drop_body(id, job)
  end
  if result and result ~= '' then
    write('HSET', RESULTS, id, result)
  end
  write('HDEL', PROGRESS, id)
  write('ZADD', DONE, now + keep, id)
  alarm('sweep', now + keep)
end

local function bury(id, job)
  notify(id, job)
  job.state, job.ended = 'dead', job.ended or now
  put(JOBS, id, job)
  write('ZADD', DEAD, job.ended, id)
end

-- Takes in a new job, whose body is stored already if none is given. Returns
-- the ID of the job that holds its unique value, if another does, and whether
-- this one has replaced that job.
local function accept(id, job, body, turn)
  local due = job.at or after(job.delay)
  job.pushed = job.pushed or now
  local unique, ends, debounce = job.unique, job.ends or job.window and job.pushed + job.window, job.debounce
  job.expires = job.expires or job.expire and job.pushed + job.expire
  job.at, job.delay, job.ends, job.window, job.debounce, job.expire = nil, nil, nil, nil, nil, nil

  local replaced
  if unique and job.state ~= 'dead' then
    local holder, windowed = claim_on(unique, job.pushed) -- a group may read it long after
    if holder and holder ~= id then
      local old = debounce and not windowed and doc(JOBS, holder)
      if not old then
        return holder
      elseif not old.attempt and withdraw(holder, old) then
        release(holder, old)
        erase(holder, old)
        id, replaced, job.watchers = holder, holder, old.watchers
      end
    end
    put(UNIQUE, unique, ends and string.format('%s %d', id, ends) or id)
    if ends then
      job.unique = nil -- the window frees it, and not the job's end
      expire_at(ends + now - job.pushed, 'u' .. unique)
    end
  end

  put(JOBS, id, job)
  if body then
    set_body(id, job, body)
  end
  if job.state == 'dead' then
    bury(id, job)
    return
  end
  if job.expires then
    expire_at(job.expires, 'x' .. id)
  end
  enqueue_at(id, job, due, turn)
  return replaced, replaced ~= nil
end

-- Removes and returns the first members of a sorted set that are due, and their scores.
local function take_due(key)
  local found = call('ZRANGEBYSCORE', key, '-inf', now, 'WITHSCORES', 'LIMIT', 0, RECORDS)
  local members, scores = {}, {}
  for i = 1, #found / 2 do
    members[i], scores[i] = found[2 * i - 1], tonumber(found[2 * i])
  end
  if members[1] then
    call('ZREMRANGEBYRANK', key, 0, #members - 1)
  end
  return members, scores
end

-- Readies the delayed jobs and the rate keys whose time has come.
local function run_timers()
  if meta.timer == 0 or meta.timer > now then
    return
  end
  local rates, starts = take_due(RATES)
  for i, rate in ipairs(rates) do
    offer(rate, starts[i])
    stirred = true
  end
  local ids, dues = take_due(DELAYED)
  preload(JOBS, ids)
  for i, id in ipairs(ids) do
    enqueue(id, doc(JOBS, id), dues[i])
  end
  meta.timer = 0
  alarm('timer', lowest(DELAYED))
  alarm('timer', lowest(RATES))
end

-- Drops what has outlived its time. No key has a TTL, which a server may evict.
local function sweep()
  if meta.sweep == 0 or meta.sweep > now then
    return
  end
  for _, member in ipairs((take_due(EXPIRY))) do
    local what, name = member:sub(1, 1), member:sub(2)
    if what == 'p' then
      write('HDEL', PRODUCERS, name)
    elseif what == 'o' then
      write('HDEL', ORDERS, name)
    elseif what == 'u' then
      if not claim_on(name) then
        put(UNIQUE, name, false)
      end
    elseif what == 'x' then
      local job = doc(JOBS, name)
      if job and job.expires and withdraw(name, job) then
        finish(name, job, 'expired')
      end
    end
  end
  local ids = take_due(DONE)
  preload(JOBS, ids)
  for _, id in ipairs(ids) do
    erase(id, doc(JOBS, id))
  end
  meta.sweep = 0
  alarm('sweep', lowest(EXPIRY))
  alarm('sweep', lowest(DONE))
end
