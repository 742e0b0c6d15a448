-- Plain jobs lie in INLET in chunks, so Redis pays for each chunk and not for
-- each job. A chunk is "first count live time salt " and then count frames,
-- numbered from first. A frame is "length:body"; an empty one was removed.

local function chunk_text(first, count, live, at, salt, frames)
  return string.format('%d %d %d %d %s ', first, count, live, at, salt) .. frames
end

local function open_chunk(text)
  local first, count, live, at, salt, start = text:match('^(%d+) (%d+) (%d+) (%d+) (%w+) ()')
  return { text = text, first = tonumber(first), count = tonumber(count), live = tonumber(live), at = tonumber(at), salt = salt, start = start }
end

-- The first and last byte of the body in the frame at pos.
local function frame_at(text, pos)
  local length, start = text:match('^(%d+):()', pos)
  return start, start + length - 1
end

-- Cuts a chunk after its first n live jobs, which must not be all of them.
local function split_chunk(chunk, n)
  local text, pos, count, live = chunk.text, chunk.start, 0, 0
  while live < n do
    local start, stop = frame_at(text, pos)
    pos, count, live = stop + 1, count + 1, live + (stop >= start and 1 or 0)
  end
  return chunk_text(chunk.first, count, live, chunk.at, chunk.salt, text:sub(chunk.start, pos - 1)),
    chunk_text(chunk.first + count, chunk.count - count, chunk.live - live, chunk.at, chunk.salt, text:sub(pos))
end
