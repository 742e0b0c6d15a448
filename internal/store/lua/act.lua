-- Applies one action to jobs, as many as one call has time for:
--   retry   a dead or delayed job runs after its delay; a dead one starts afresh
--   cancel  an unfinished job ends; its worker is told if it is active
--   delete  the same, and a dead or finished job is erased
--   bury    an unfinished job becomes dead, which frees its key
-- Returns for each job the state it was in, with "!" before it if the action
-- does not apply, or "" if there is no such job. A resend finds them changed.

local action, ids, delays, held = arg(), list(), list(), number() == 1 -- held: the caller saw them in a worker's hands

local function order(id)
  write('HSET', ORDERS, id, action == 'bury' and 'dead' or 'cancelled')
  expire_at(now + 86400000, 'o' .. id) -- a plain job may finish without looking
  return 'active'
end

local function retry(id, job, delay)
  if job.state == 'dead' then
    write('ZREM', DEAD, id)
    job.state, job.ended, job.attempt, job.crashes, job.lone = nil, nil, nil, nil, nil
    if job.unique and not claim_on(job.unique) then
      put(UNIQUE, job.unique, id)
    end
    put(JOBS, id, job)
    enqueue_at(id, job, after(delay))
    return 'dead'
  end
  local key = not job.state and place_of(id, job)
  if key ~= DELAYED then
    return '!' .. (job.state or state_in(key))
  end
  write('ZREM', DELAYED, id)
  enqueue_at(id, job, after(delay))
  return 'delayed'
end

local function act(id, delay)
  local job, state = doc(JOBS, id), 'ready'
  if not job then
    local body, pushed = find_inline(id, action ~= 'retry')
    if action == 'retry' then
      return body and '!ready' or held and '!active' or ''
    elseif not body then
      return held and order(id) or ''
    end
    job = { pushed = pushed }
    set_body(id, job, body)
  elseif action == 'retry' then
    return retry(id, job, delay)
  elseif job.state then
    if action ~= 'delete' then
      return '!' .. job.state
    end
    erase(id, job)
    return job.state
  else
    state = state_in((place_of(id, job)))
    if not withdraw(id, job) then
      return order(id)
    end
  end

  if action == 'bury' then
    job.error = 'set aside by an operator'
    release(id, job)
    bury(id, job)
  else
    if action == 'delete' then
      job.keep = nil
    end
    finish(id, job, 'cancelled')
  end
  return state
end

despite_full()
preload(JOBS, ids)
local states, ordered = {}, false
for i, id in ipairs(ids) do
  states[i] = act(id, tonumber(delays[i]) or 0)
  ordered = ordered or states[i] == 'active'
  if probes > 24 then
    break
  end
end
close_chunk()
if ordered then
  redis.pcall('PUBLISH', signals, META)
end
if meta.format > 0 then
  commit()
end
return states
