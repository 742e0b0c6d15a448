-- Finds plain jobs in INLET by their number.

local probes = 0 -- reads far from the list's ends, which cost time in a long list

local function chunk_at(index)
  local chunk = open_chunk(call('LINDEX', INLET, index))
  chunk.index, chunk.last = index, chunk.first + chunk.count - 1
  return chunk
end

-- The first chunk that ends at seq or later. Numbers rise almost evenly, so two
-- steps in three interpolate; the third halves, which bounds the worst case.
local function find_chunk(seq)
  local length = call('LLEN', INLET)
  if length == 0 then
    return nil
  end
  local low = chunk_at(0)
  if seq <= low.last then
    return low
  end
  local high = chunk_at(length - 1)
  if seq > high.last then
    return nil
  end
  while high.index - low.index > 1 and seq < high.first do
    probes = probes + 1
    local share = probes % 3 == 0 and 0.5 or (seq - low.last) / (high.last - low.last)
    local index = low.index + math.ceil((high.index - low.index) * share)
    local chunk = chunk_at(math.max(low.index + 1, math.min(index, high.index - 1)))
    if chunk.last < seq then
      low = chunk
    else
      high = chunk
    end
  end
  return high
end

local current -- the chunk last searched, with its bodies apart

-- Writes the current chunk back if it lost jobs, and drops emptied chunks from the head.
local function close_chunk()
  local chunk = current
  current = nil
  if not chunk or not chunk.edited then
    return
  end
  local frames = {}
  for i, body in ipairs(chunk.bodies) do
    frames[i] = #body .. ':' .. body
  end
  call('LSET', INLET, chunk.index, chunk_text(chunk.first, chunk.count, chunk.live, chunk.at, chunk.salt, table.concat(frames)))
  if meta.inline == 0 then
    call('UNLINK', INLET)
    return
  end
  for _ = 1, RECORDS do
    if chunk_at(0).live > 0 then
      return
    end
    call('LPOP', INLET)
  end
end

-- The body and push time of a job in INLET, if it is there. With remove, it leaves.
local function find_inline(id, remove)
  local digits, salt = id:match('^(%x+)%-(%w+)$')
  local seq = digits and #digits == 12 and tonumber(digits, 16)
  if not seq or meta.inline == 0 then
    return nil
  end
  if not current or seq < current.first or seq > current.last then
    close_chunk()
    current = find_chunk(seq)
    if not current then
      return nil
    end
    local pos = current.start
    current.bodies = {}
    for i = 1, current.count do
      local start, stop = frame_at(current.text, pos)
      current.bodies[i], pos = current.text:sub(start, stop), stop + 1
    end
  end
  local i = seq - current.first + 1
  local body = current.bodies[i]
  if not body or body == '' or salt ~= current.salt then
    return nil
  end
  if remove then
    current.bodies[i], current.live, current.edited = '', current.live - 1, true
    meta.inline = meta.inline - 1
  end
  return body, current.at
end
