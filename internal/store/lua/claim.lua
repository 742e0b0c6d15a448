-- Keeps what an idempotency key needs among the producers' receipts.
--   claim   stores a text under a name unless one is there, and returns what is stored
--   extend  makes a receipt last, or drops it if its call stored nothing
-- A resend finds either done.

local action, name, text, life = arg(), arg(), arg(), number()

local found = call('HGET', PRODUCERS, name)
if action == 'claim' then
  if found then
    return found
  end
  call('HSET', PRODUCERS, name, text) -- the write that a full Redis refuses
else
  despite_full()
  if not found or cjson.decode(found:match('^%d+ (.*)$')).stored == 0 then
    call('HDEL', PRODUCERS, name)
    return ''
  end
end
expire_at(now + life, 'p' .. name)
commit()
return text
