-- Takes new jobs from where they arrive: Ferry's own list, a user's list or a
-- stream. Each taker adds to a batch until it has room for no more, and
-- returns true if the inlet is empty.

local function new_batch(room)
  return { room = room, count = 0, bytes = 0, parts = {}, ids = {} }
end

local function has_room(batch)
  return batch.count < batch.room and batch.bytes < BUDGET and #batch.ids < RECORDS
end

local function add_part(batch, text, count)
  batch.parts[#batch.parts + 1] = text
  batch.count, batch.bytes = batch.count + count, batch.bytes + #text
end

local function add_record(batch, id)
  batch.ids[#batch.ids + 1] = id
  add_part(batch, '@' .. id .. ' ', 1)
end

-- Takes chunks that come before the ready job rival, whose score is score.
local function take_chunks(batch, score, rival)
  while meta.inline > 0 and has_room(batch) do
    local need = batch.room - batch.count
    local guess = need == 1 and 1 or math.ceil(need * call('LLEN', INLET) / meta.inline)
    local texts = call('LRANGE', INLET, 0, math.min(guess, rival and 4 or 128) - 1)
    local used, rest = 0, nil
    for _, text in ipairs(texts) do
      local chunk = open_chunk(text)
      if not has_room(batch) or rival and (chunk.at > score or chunk.at == score and job_id(chunk.first, '') > rival) then
        break
      end
      local n = math.min(chunk.live, batch.room - batch.count)
      if n < chunk.live then
        text, rest = split_chunk(chunk, n)
      else
        used = used + 1
      end
      if n > 0 then
        add_part(batch, text, n)
        meta.inline = meta.inline - n
      end
    end
    if meta.inline == 0 then
      call('UNLINK', INLET)
    elseif used > 0 then
      call('LTRIM', INLET, used, -1)
    end
    if rest then
      call('LSET', INLET, 0, rest)
    end
    if used < #texts then
      break
    end
  end
  return meta.inline == 0
end

-- Gives numbers to frames from a user's key.
local function add_frames(batch, frames, count, salt)
  if count > 0 then
    batch.parts[#batch.parts + 1] = chunk_text(meta.seq + 1, count, count, now, salt, table.concat(frames))
    meta.seq = meta.seq + count
  end
end

-- Pops one value at a time: only then is its size known before the next is taken.
local function take_values(batch, salt)
  local pop, frames, count, empty = group == 'right' and 'LPOP' or 'RPOP', {}, 0, false
  while has_room(batch) do
    local value = redis.call(pop, SOURCE)
    if not value then
      empty = true
      break
    end
    frames[3 * count + 1], frames[3 * count + 2], frames[3 * count + 3] = digits[#value + 1], ':p', value
    count, batch.count, batch.bytes = count + 1, batch.count + 1, batch.bytes + #value
  end
  add_frames(batch, frames, count, salt)
  if keyed_rule then -- a value's turn counts values alone, and is its number plus the shift
    meta.taken = meta.taken + count
    meta.shift = meta.taken - meta.seq
  end
  return empty
end

-- Adds an entry's frame to pieces, which are joined once: Lua hashes every string that it makes.
local function add_entry(batch, pieces, entry)
  local id, fields, first = entry[1], entry[2], #pieces + 1
  local length = digits[#id]
  local size, n = #length + #id + 2, first + 4
  pieces[first], pieces[first + 1], pieces[first + 2], pieces[first + 3], pieces[n] = '', ':e', length, ':', id
  for i = 1, #fields do
    local field = fields[i]
    length = digits[#field]
    pieces[n + 1], pieces[n + 2], pieces[n + 3] = length, ':', field
    size, n = size + #length + #field + 1, n + 3
  end
  pieces[first] = digits[size]
  batch.count, batch.bytes = batch.count + 1, batch.bytes + size
end

-- Claims what consumers without a lease have left pending: at once from Ferry's
-- own, and from outside ones after min_idle, unless that is 0.
local function claim_entries(batch, frames, worker, min_idle)
  local own = consumer('')
  for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', SOURCE, group)) do
    local info = to_map(fields)
    local ours = info.name:sub(1, #own) == own
    if ours and not call('ZSCORE', LEASES, info.name:sub(#own + 1)) or not ours and min_idle > 0 then
      local idle = ours and 0 or min_idle
      if ours and info.pending == 0 then
        redis.call('XGROUP', 'DELCONSUMER', SOURCE, group, info.name)
      elseif info.pending > 0 and has_room(batch) then
        for _, pending in ipairs(call('XPENDING', SOURCE, group, 'idle', idle, '-', '+', RECORDS, info.name)) do
          if not has_room(batch) then
            break
          end
          local entry = call('XCLAIM', SOURCE, group, consumer(worker), idle, pending[1])[1]
          if entry and entry[2] then
            add_entry(batch, frames, entry)
          else
            meta.lost = meta.lost + 1
          end
          batch.claimed = true
        end
      end
    end
  end
end

-- Counts the entries of a topic that were removed before the group read them.
local function skip_to(number_found)
  if meta.offset > 0 and meta.early == 0 and number_found > meta.offset then
    meta.lost = meta.lost + number_found - meta.offset
  end
  meta.offset = number_found
end

-- Reads the group's next entries. A topic knows its largest entry, and so how
-- many fit; a stream is read one entry at a time.
local function take_entries(batch, salt, worker, min_idle)
  local frames, before, empty = {}, batch.count, false
  local log = call('HMGET', LOG, 'largest', 'seq')
  local largest = kind == 'topic' and tonumber(log[1]) or BUDGET
  if min_idle then
    claim_entries(batch, frames, worker, min_idle)
  end
  while has_room(batch) and not empty do
    local n = math.min(batch.room - batch.count, math.ceil((BUDGET - batch.bytes) / largest))
    local reply = redis.pcall('XREADGROUP', 'GROUP', group, consumer(worker), 'COUNT', n, 'STREAMS', SOURCE, '>')
    if reply and failed(reply) then
      batch.groupless = true
      break
    end
    local entries = reply and reply[1] and reply[1][2] or {}
    for _, entry in ipairs(entries) do
      add_entry(batch, frames, entry)
    end
    empty = #entries < n
    if entries[1] then
      meta.cursor = entries[#entries][1]
      if kind == 'topic' then
        skip_to(select(2, id_parts(meta.cursor)) - #entries + 1)
        meta.offset, meta.early = meta.offset + #entries, 0
      end
    end
  end
  if empty and kind == 'topic' then
    skip_to((tonumber(log[2]) or 0) + 1)
  end
  add_frames(batch, frames, batch.count - before, salt)
  return empty
end
