-- Makes a producer's call happen once. Its calls are numbered and serial, and
-- the answer to the last one is kept.

local RECEIPT_LIFE = 600000 -- far longer than any client resends

local producer, call_number = arg(), arg()

-- Returns the answer to this call, and whether perform has just made it.
-- A call older than the last has no answer: nobody waits for one.
local function once(perform)
  local receipt = call('HGET', PRODUCERS, producer)
  local last, answer = (receipt or '0 '):match('^(%d+) (.*)$')
  if tonumber(last) >= tonumber(call_number) then
    despite_full()
    write('HSET', PRODUCERS, producer, receipt) -- WAIT confirms only what its own connection wrote
    return last == call_number and answer, false
  end
  call('ZADD', EXPIRY, now + RECEIPT_LIFE, 'p' .. producer) -- the write that a full Redis refuses
  alarm('sweep', now + RECEIPT_LIFE)
  answer = perform()
  answer.fresh = meta.format == 0 or nil
  answer = cjson.encode(answer)
  write('HSET', PRODUCERS, producer, call_number .. ' ' .. answer)
  sweep()
  return answer, true
end
