-- Streams and their groups. A topic's entries have the IDs "time-number", where
-- the number counts every entry ever published, so backlog and loss are exact.

local function to_map(pairs_in_a_row)
  local map = {}
  for i = 1, #pairs_in_a_row, 2 do
    map[pairs_in_a_row[i]] = pairs_in_a_row[i + 1]
  end
  return map
end

local function failed(reply)
  return reply == nil or type(reply) == 'table' and reply.err ~= nil
end

local function id_parts(id)
  local ms, n = id:match('^(%d+)%-(%d+)$')
  return tonumber(ms), tonumber(n)
end

-- Compares digits: a user's IDs may have more of them than a Lua number holds.
local function earlier(a, b)
  local part = a:match('^%d+') == b:match('^%d+') and '%d+$' or '^%d+'
  a, b = a:match(part), b:match(part)
  return #a < #b or #a == #b and a < b
end

local function groups()
  local found = {}
  if call('EXISTS', SOURCE) == 1 then
    for _, fields in ipairs(redis.call('XINFO', 'GROUPS', SOURCE)) do
      local info = to_map(fields)
      found[info.name] = info
    end
  end
  return found
end

-- The name of a worker in the group. It tells Ferry's consumers from outside ones.
local function consumer(worker)
  return signals .. ':' .. worker
end

-- Notes where the group stands, after it was created or moved.
local function note_position()
  meta.cursor = groups()[group]['last-delivered-id']
  if kind == 'topic' then
    local entry = call('XRANGE', SOURCE, '(' .. meta.cursor, '+', 'COUNT', 1)[1]
    meta.offset = entry and select(2, id_parts(entry[1])) or (tonumber(call('HGET', LOG, 'seq')) or 0) + 1
    meta.early = id_parts(meta.cursor) >= now and 1 or 0 -- it may pass over entries that are yet to come
  end
end

local function create_group(start)
  redis.call('XGROUP', 'CREATE', SOURCE, group, start, 'MKSTREAM')
  note_position()
end

-- Trims entries that are outside the replay window and that every group has
-- finished; with everything, all that they have finished. True if more may go.
local function trim(everything)
  local STEP = 2000
  local window = call('HMGET', LOG, 'max_age', 'max_length')
  local max_age, max_length = tonumber(window[1]) or 0, tonumber(window[2]) or 0
  if kind == 'topic' then
    max_age, max_length = max_age > 0 and max_age or 86400000, max_length > 0 and max_length or 1000000
  end
  if max_age + max_length == 0 then
    return false
  end

  local safe = '18446744073709551615-0'
  for name, info in pairs(groups()) do
    local ms, n = info['last-delivered-id']:match('^(%d+)%-(%d+)$')
    local bound = #n < 16 and string.format('%s-%d', ms, n + 1) or info['last-delivered-id']
    local oldest = info.pending > 0 and call('XPENDING', SOURCE, name)[2]
    bound = oldest and earlier(oldest, bound) and oldest or bound
    safe = earlier(bound, safe) and bound or safe
  end

  local excess = everything and STEP or max_length > 0 and call('XLEN', SOURCE) - max_length or 0
  local trimmed = excess > 0 and call('XTRIM', SOURCE, 'MINID', '~', safe, 'LIMIT', math.min(excess, STEP)) or 0
  if max_age > 0 and max_age < now then
    local aged = string.format('%d-0', now - max_age)
    trimmed = trimmed + call('XTRIM', SOURCE, 'MINID', '~', earlier(aged, safe) and aged or safe, 'LIMIT', STEP)
  end
  return trimmed > STEP / 2 or everything and trimmed > 0
end
