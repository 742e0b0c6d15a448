-- Changes one schedule, if its stored text is still the one that the caller read.
-- Returns 0 if it is not, so a tick fires once however many callers race or resend.
--
-- With a job, it pushes that too. Unless the schedule allows overlap, the tick
-- is counted as skipped while the last one's job is unfinished.

local name, seen, text, next_tick = arg(), arg(), arg(), number() -- no text removes it; no next tick pauses it
local job, salt, body = arg(), arg(), arg()

if (call('HGET', SCHEDULES, name) or '') ~= seen then
  return 0
end

if text == '' then
  despite_full()
  write('HDEL', SCHEDULES, name)
  write('HDEL', BODIES, '=' .. name)
else
  call('HSET', SCHEDULES, name, text) -- the write that a full Redis refuses
  local schedule = cjson.decode(text)
  if job ~= '' then
    run_timers()
    meta.seq = meta.seq + 1
    local id = job_id(meta.seq, salt)
    local last = not schedule.overlap and schedule.last_job and doc(JOBS, schedule.last_job)
    if last and not last.state or meta.max_backlog > 0 and backlog() >= meta.max_backlog
      or accept(id, cjson.decode(job), call('HGET', BODIES, '=' .. name)) then
      schedule.skipped = (schedule.skipped or 0) + 1
    else
      schedule.fired, schedule.last_job, schedule.last = (schedule.fired or 0) + 1, id, now
    end
    write('HSET', SCHEDULES, name, cjson.encode(schedule))
  elseif body ~= '' then
    write('HSET', BODIES, '=' .. name, body)
  end
end

if next_tick > 0 then
  write('ZADD', TICKS, next_tick, name)
else
  write('ZREM', TICKS, name)
end
meta.tick, stirred = lowest(TICKS) or 0, true
commit()
return 1
