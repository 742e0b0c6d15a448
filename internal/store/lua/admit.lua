-- Takes in jobs as an export describes them: in any state, with their history,
-- and past the backlog limit, since they were accepted once already.
-- Returns JSON: how many were left out because their unique value is taken.
-- A resend gets the same answer.

local salt = arg()

-- A job that waits to be retried keeps its key from those behind it.
local function hold_key(id, key)
  local lane = doc(HOLDERS, key) or { holders = {}, waiting = 0 }
  if lane.waiting == 0 and #lane.holders < math.max(meta.key_concurrency, 1) and not position(lane, id) then
    lane.holders[#lane.holders + 1] = id
    put(HOLDERS, key, lane)
  end
end

local function keep_finished(id, job, body, result)
  local ends = (job.ended or now) + (job.keep or 60000)
  put(JOBS, id, job)
  if job.history then
    set_body(id, job, body)
  end
  if result ~= '' then
    write('HSET', RESULTS, id, result)
  end
  write('ZADD', DONE, ends, id)
  alarm('sweep', ends)
end

local answer = once(function()
  local duplicates = 0
  while ARGV[cursor + 1] do
    local job, body, progress, result = cjson.decode(arg()), arg(), arg(), arg()
    meta.seq = meta.seq + 1
    local id, retrying = job_id(meta.seq, salt), job.key and job.attempt and (job.at or 0) > now
    if job.state and job.state ~= 'dead' then
      keep_finished(id, job, body, result)
    elseif accept(id, job, body) then
      duplicates = duplicates + 1
    else
      if retrying then
        hold_key(id, job.key)
      end
      if progress ~= '' then
        write('HSET', PROGRESS, id, progress)
      end
    end
  end
  return { duplicates = duplicates }
end)

commit()
return answer
