-- Finds a waiting, dead or kept job, or an active record, by its ID.
-- Returns its state, due time, record, body, progress and whether it waits for
-- its key; nothing if there is none. With a watcher, that client is told when
-- the job ends; a resend finds it listed already.

local id, watcher = arg(), arg()

local job = doc(JOBS, id)
if not job then
  local body, pushed = find_inline(id)
  return body and { 'ready', 0, cjson.encode({ pushed = pushed }), body, false, 0, false } or false
end

local key, score, _
if not job.state then
  key, _, score = place_of(id, job)
  if watcher ~= '' and not (job.watchers or ''):find(watcher, 1, true) then
    job.watchers = (job.watchers and job.watchers .. ' ' or '') .. watcher
    despite_full()
    call('HSET', JOBS, id, cjson.encode(job))
  end
end

local result = job.state == 'done' and watcher ~= '' and call('HGET', RESULTS, id)
return {
  job.state or state_in(key), key == DELAYED and score or 0, cjson.encode(job),
  call('HGET', BODIES, id), call('HGET', PROGRESS, id), key == LANES and 1 or 0, result,
}
