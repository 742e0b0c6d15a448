-- What a worker holds, in HELD. A batch is named by the call that fetched it and
-- by its purpose: r to run, a to run alone, s to sort into keys. The field of
-- that name has its jobs: chunks, and "@id " for each record. The field
-- "name.left" has how many are unsettled, then one mark for each job.

-- A batch as Go reads it. Without ids, they are taken from the text.
local function batch_reply(name, state, text, ids)
  if not ids then
    local pos = 1
    ids = {}
    while pos <= #text do
      local id, next_pos = text:match('^@(%S+) ()', pos)
      if id then
        ids[#ids + 1], pos = id, next_pos
      else
        local count
        count, pos = text:match('^%d+ (%d+) %d+ %d+ %w+ ()', pos)
        for _ = 1, tonumber(count) do
          pos = select(2, frame_at(text, pos)) + 1
        end
      end
    end
  end
  if not ids[1] then
    return { name, state, text }, 0
  end
  save()
  return { name, state, text, call('HMGET', JOBS, unpack(ids)), call('HMGET', BODIES, unpack(ids)), call('EXISTS', PROGRESS) }, #ids
end

local function read_batch(name)
  local fields = call('HMGET', HELD, name .. '.left', name)
  if fields[1] then
    return batch_reply(name, fields[1], fields[2])
  end
end

-- Applies one outcome. A plain job comes with its body, and becomes a record here.
local function apply(verb, id, patch, body, result, ordered)
  patch = cjson.decode(patch)
  local job = body ~= '' and patch or doc(JOBS, id)
  if body ~= '' then
    if kind ~= 'queue' and doc(JOBS, id) then -- a replayed entry whose earlier run is still on record
      meta.seq = meta.seq + 1
      id = id .. '+' .. meta.seq
    end
  elseif not job then
    return
  else
    for field, value in pairs(patch) do
      job[field] = value
    end
  end
  meta.failed = meta.failed + (patch.attempt and 1 or 0)
  meta.recovered = meta.recovered + (patch.crashes and 1 or 0)

  local order = ordered and call('HGET', ORDERS, id)
  if order then
    write('HDEL', ORDERS, id)
    write('ZREM', EXPIRY, 'o' .. id)
    if verb ~= 'done' then
      verb, job.error = order, order == 'dead' and 'set aside by an operator' or job.error
    end
  end

  if verb == 'sort' then
    local turn = job.intake and job.intake:sub(2)
    if body ~= '' then
      turn = meta.intake == 1 and intake_turn(2 * (tonumber(id:sub(1, 12), 16) + meta.shift))
    end
    local holder, replaced = accept(id, job, body ~= '' and body or nil, turn)
    if holder and not replaced then
      if body ~= '' then
        set_body(id, job, body)
      end
      finish(id, job, 'skipped')
    end
    return
  end

  local due = after(job.delay)
  job.delay = nil
  put(JOBS, id, job)
  if body ~= '' then
    set_body(id, job, body)
  end
  if job.expires and (verb == 'later' or verb == 'hold') then -- it has started, so it no longer perishes
    write('ZREM', EXPIRY, 'x' .. id)
    job.expires = nil
  end

  if verb == 'later' then
    enqueue_at(id, job, due)
  elseif verb == 'back' or verb == 'hold' then
    enqueue(id, job, job.pushed)
    if verb == 'hold' and job.rate then
      offer(job.rate, due)
    elseif verb == 'hold' then
      meta.next_start = math.max(meta.next_start, due)
    end
  elseif verb == 'dead' then
    release(id, job)
    bury(id, job)
  else
    finish(id, job, verb, result)
  end
end

-- Finishes records of which nothing is kept, without reading them: the worker says
-- what they hold, as a job's ID, its key and its unique value in turn.
local function finish_all(ids, holdings, ordered)
  if not ids[1] then
    return
  end
  local keys, uniques = {}, {}
  for i = 1, #holdings, 3 do
    keys[#keys + 1] = holdings[i + 1] ~= '' and holdings[i + 1] or nil
    uniques[#uniques + 1] = holdings[i + 2] ~= '' and holdings[i + 2] or nil
  end
  preload(HOLDERS, keys)
  preload(UNIQUE, uniques)
  for i = 1, #holdings, 3 do
    if holdings[i + 1] ~= '' then
      release_key(holdings[i], holdings[i + 1])
    end
    if holdings[i + 2] ~= '' then
      release_unique(holdings[i], holdings[i + 2])
    end
  end
  meta.done = meta.done + #ids
  call('HDEL', JOBS, unpack(ids))
  call('HDEL', BODIES, unpack(ids))
  if call('EXISTS', PROGRESS) == 1 then
    call('HDEL', PROGRESS, unpack(ids))
  end
  if ordered then
    call('HDEL', ORDERS, unpack(ids))
  end
end

-- Reads settlements from the arguments and applies each whose batch still has
-- the count of unsettled jobs that it expects, so none is applied twice.
-- False if any was passed over.
local function settle()
  local all = true
  for _ = 1, number() do
    local name, before, left, marks, plain_done = arg(), number(), number(), arg(), number()
    local records_done, held_by_them, acks, blobs, outcomes = list(), list(), list(), list(), list()
    local state = redis.call('HGET', HELD, name .. '.left')
    if not state or tonumber(state:match('^%d+')) ~= before then
      all = false
    else
      local ordered = (records_done[1] or outcomes[1]) and call('EXISTS', ORDERS) == 1
      meta.done = meta.done + plain_done
      finish_all(records_done, held_by_them, ordered)
      local ids = {}
      for i = 2, #outcomes, 5 do
        ids[#ids + 1] = (outcomes[i + 2] == '' or kind ~= 'queue') and outcomes[i] or nil
      end
      preload(JOBS, ids)
      for i = 1, #outcomes, 5 do
        apply(outcomes[i], outcomes[i + 1], outcomes[i + 2], outcomes[i + 3], outcomes[i + 4], ordered)
      end
      for _, blob in ipairs(blobs) do
        write('HDEL', BODIES, blob)
      end
      if acks[1] then
        redis.pcall('XACK', SOURCE, group, unpack(acks)) -- the group may be gone
      end

      local counter = name:sub(-1) == 's' and 'sorting' or 'active'
      meta[counter] = meta[counter] - (before - left)
      if left == 0 then
        write('HDEL', HELD, name, name .. '.left')
      else
        redis.call('HSET', HELD, name .. '.left', left .. ' ' .. marks)
      end
    end
  end
  return all
end
