-- Appends entries to a topic or a stream, and trims it now and then.
-- Returns JSON: a topic's time and first number, or a stream's IDs.
-- A resend gets the same answer.

local largest, has_options, count = number(), number(), number()

local answer = once(function()
  local answer = { stored = count }
  if kind == 'topic' then
    answer.time, answer.first = math.max(now, meta.time), meta.seq + 1
    meta.largest, meta.options = math.max(meta.largest, largest), math.max(meta.options, has_options)
  else
    answer.ids = {}
  end

  local prefix = answer.time and answer.time .. '-'
  for i = 1, count do
    local last = number() + cursor
    if not prefix then
      answer.ids[i] = redis.call('XADD', SOURCE, '*', unpack(ARGV, cursor + 1, last))
    elseif i > 1 then
      redis.call('XADD', SOURCE, string.format('%s%d', prefix, meta.seq + i), unpack(ARGV, cursor + 1, last))
    elseif failed(redis.pcall('XADD', SOURCE, prefix .. answer.first, unpack(ARGV, cursor + 1, last))) then
      -- Something else wrote a later ID.
      answer.time = id_parts(to_map(redis.call('XINFO', 'STREAM', SOURCE))['last-generated-id']) + 1
      prefix = answer.time .. '-'
      redis.call('XADD', SOURCE, prefix .. answer.first, unpack(ARGV, cursor + 1, last))
    end
    cursor = last
  end
  meta.seq, meta.done, meta.time = meta.seq + count, meta.done + count, answer.time or 0

  if now >= meta.trimmed + 1000 or meta.seq >= meta.trimmed_seq + 500 then
    meta.trimmed, meta.trimmed_seq = trim() and 0 or now, meta.seq
  end
  return answer
end)

commit()
return answer
