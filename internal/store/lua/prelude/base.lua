-- What every script starts with: its arguments, the clock, the meta hash and
-- buffered writes. Names in capitals that no line declares are keys; see keys.go.

local FORMAT = 1
local BUDGET = 1048576 -- bytes that one call moves, give or take a payload
local RECORDS = 256 -- records that one step of a call handles

local cursor = 0

local function arg()
  cursor = cursor + 1
  return ARGV[cursor]
end

local function number()
  cursor = cursor + 1
  return tonumber(ARGV[cursor])
end

-- A count, then that many values.
local function list()
  local items = {}
  for i = 1, number() do
    items[i] = ARGV[cursor + i]
  end
  cursor = cursor + #items
  return items
end

local skew, kind, signals, group = number(), arg(), arg(), arg()

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + skew

-- A field of meta that was never set reads as 0. commit stores what changed.
local meta, stored = {}, {}
do
  local fields = redis.call('HGETALL', META)
  for i = 1, #fields, 2 do
    local value = tonumber(fields[i + 1]) or fields[i + 1]
    meta[fields[i]], stored[fields[i]] = value, value
  end
  setmetatable(meta, { __index = function() return 0 end })
end

-- A script cannot roll back, so whatever could fail it is checked before it writes.
if meta.format > FORMAT then
  return redis.error_reply('FERRY_FORMAT stored as format ' .. meta.format .. ', and this version reads up to ' .. FORMAT)
end
if kind ~= 'queue' then
  local found, wanted = redis.call('TYPE', SOURCE), kind == 'list' and 'list' or 'stream'
  found = found.ok or found
  if found ~= 'none' and found ~= wanted then
    return redis.error_reply('WRONGTYPE the key holds a ' .. found .. ', not a ' .. wanted)
  end
end

-- Numbers as text. Redis and Lua are slow to format one, and most come again and again.
local digits = setmetatable({}, {
  __index = function(known, n)
    known[n] = string.format(n % 1 == 0 and '%d' or '%.17g', n)
    return known[n]
  end,
})

-- A command costs far more than an argument, so like writes to one key gather
-- into one command, which leaves before anything else touches that key.
local buffers = {}

local function call(name, key, ...)
  local buffer = buffers[key]
  if buffer then
    buffers[key] = nil
    redis.call(unpack(buffer))
  end
  return name and redis.call(name, key, ...)
end

local function write(name, key, a, b)
  local buffer = buffers[key]
  local n = buffer and #buffer
  if name == 'ZADD' then
    a = digits[a]
  end
  if n and n < 2000 and buffer[1] == name then
    buffer[n + 1], buffer[n + 2] = a, b
  else
    call(nil, key)
    buffers[key] = { name, key, a, b }
  end
end

-- Hash fields are read once and written once a call. A missing one is false.
-- They hold JSON, except in UNIQUE: the holder's ID, and then when its window ends.
local docs, changed = {}, {}

local function preload(key, fields)
  docs[key] = docs[key] or {}
  local known, missing = docs[key], {}
  for i = 1, #fields do
    if known[fields[i]] == nil then
      missing[#missing + 1] = fields[i]
    end
  end
  if missing[1] then
    local values = call('HMGET', key, unpack(missing))
    for i = 1, #missing do
      known[missing[i]] = values[i] and (key == UNIQUE and values[i] or cjson.decode(values[i]))
    end
  end
end

local function doc(key, field)
  if not docs[key] or docs[key][field] == nil then
    preload(key, { field })
  end
  return docs[key][field]
end

local function put(key, field, value)
  if not changed[key] then
    docs[key], changed[key] = docs[key] or {}, {}
  end
  docs[key][field], changed[key][field] = value, true
end

local function save()
  for key, fields in pairs(changed) do
    local known, gone = docs[key], {}
    for field in pairs(fields) do
      if known[field] then
        write('HSET', key, field, key == UNIQUE and known[field] or cjson.encode(known[field]))
      else
        gone[#gone + 1] = field
      end
    end
    for i = 1, #gone do
      write('HDEL', key, gone[i])
    end
  end
  changed = {}
end

-- Brings one of meta's alarms forward: timer, sweep or tick. 0 is no alarm.
local function alarm(name, at)
  if at and (meta[name] == 0 or at < meta[name]) then
    meta[name] = at
  end
end

local function lowest(key)
  return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
end

-- A full Redis judges a script by its first write. Scripts that must run even
-- then begin with this one, which can only free memory.
local function despite_full()
  redis.call('ZREM', EXPIRY, '')
end

-- The jobs that wait, now or for later. A stream's unread entries are left out.
local function backlog()
  local n = meta.inline + meta.sorting
  for _, key in ipairs({ READY, DELAYED, SUSPECTS, LANES, THROTTLED }) do
    n = n + call('ZCARD', key)
  end
  if kind == 'list' then
    n = n + call('LLEN', SOURCE)
  elseif kind == 'topic' and meta.offset > 0 then
    local unread = (tonumber(call('HGET', LOG, 'seq')) or 0) + 1 - meta.offset
    n = n + math.max(0, math.min(unread, call('XLEN', SOURCE)))
  end
  return n
end

-- Set when there is something new for an idle worker to do or to wait for.
local stirred = false

-- The history holds the counts from before each minute's first change.
local minute = math.floor(now / 60000)
local opening_backlog = minute ~= meta.minute and backlog()

local function commit()
  if opening_backlog then
    meta.minute = minute
    call('RPUSH', HISTORY, table.concat({ minute, stored.done or 0, stored.failed or 0, opening_backlog }, ' '))
    call('LTRIM', HISTORY, -1441, -1)
  end
  if stirred then
    call(nil, IDLE)
    wake(kind == 'queue', signals)
  end
  meta.format, meta.born = FORMAT, meta.born > 0 and meta.born or now
  for field, value in pairs(meta) do
    if value ~= (stored[field] or 0) then
      write('HSET', META, field, value)
    end
  end
  save()
  for _, buffer in pairs(buffers) do
    redis.call(unpack(buffer))
  end
end
