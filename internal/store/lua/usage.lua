-- Returns what a target takes in bytes (-1 if the server will not say), how many
-- rate keys have a turn to come, and its last two samples. Changes nothing.

local bytes = 0
for i, key in ipairs(KEYS) do
  -- The last three keys are SOURCE, LOG and HELD. A group shares its stream, and does not count it.
  local own = i <= #KEYS - 3 or key == SOURCE and (kind == 'list' or group == '')
  if own and bytes >= 0 and redis.call('EXISTS', key) == 1 then
    local size = redis.pcall('MEMORY', 'USAGE', key)
    bytes = type(size) == 'number' and bytes + size or -1
  end
end
return { bytes, call('ZCARD', TURNS) + call('ZCARD', RATES), call('LRANGE', HISTORY, -2, -1) }
