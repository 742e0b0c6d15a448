-- Stores a producer's jobs in order, up to the first that the backlog limit refuses.
-- Returns JSON: the number of the first job, how many were stored, and the
-- holders of the unique values that were taken. A resend gets the same answer.
--
-- Large bodies were stored just before, in the same transaction, under names
-- that this transmission alone uses. Those that no job keeps are deleted.

local salt, blobs = arg(), list() -- blobs: a job's index, then its field

if blobs[1] and call('HDEL', BODIES, blobs[2] .. '?') == 0 then -- the mark; see unstage.lua
  return redis.error_reply('ERR the large bodies were not stored')
end

local taken, count = {}, 0

local answer, performed = once(function()
  local room = meta.max_backlog > 0 and meta.max_backlog - backlog() or math.huge
  local answer = { first = meta.seq + 1, unlimited = meta.max_backlog == 0 or nil }
  while ARGV[cursor + 1] and room > 0 do
    local form, detail, body = arg(), arg(), arg()
    local n = 1
    if form == 'chunk' then
      n = tonumber(detail)
      local text = chunk_text(meta.seq + 1, n, n, now, salt, body)
      if n > room then
        n, text = room, split_chunk(open_chunk(text), room)
      end
      write('RPUSH', INLET, text)
      meta.inline, stirred = meta.inline + n, true
    elseif form == 'value' then
      write(group == 'right' and 'RPUSH' or 'LPUSH', SOURCE, body)
    else
      if not answer.records then
        run_timers() -- a delayed job that is due joins its key before this one
        answer.records = true
      end
      local holder, replaced = accept(job_id(meta.seq + 1, salt), cjson.decode(detail), body)
      if holder then
        answer.holders = answer.holders or {}
        answer.holders[tostring(count)], room = holder, room + 1
        taken[count] = not replaced
        meta.skipped = meta.skipped + 1
      end
    end
    meta.seq, count, room = meta.seq + n, count + n, room - n
  end
  answer.stored, answer.records = count, nil
  return answer
end)

for i = 1, #blobs, 2 do
  local index = tonumber(blobs[i])
  if not performed or index >= count or taken[index] then
    write('HDEL', BODIES, blobs[i + 1])
  end
end
commit()
return answer
