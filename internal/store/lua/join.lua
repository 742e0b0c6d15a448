-- Gives a new worker its lease, adopts its key rule if none is stored, and
-- creates its group if a start is named. Returns nothing. A resend only renews.

local worker, lease, info, rule, start = arg(), number(), arg(), arg(), arg()

if meta.rule ~= 0 and meta.rule ~= rule then
  return redis.error_reply('FERRY_RULE stored: ' .. meta.rule)
end
local groupless = (kind == 'topic' or kind == 'stream') and not groups()[group]
if groupless and start == '' then
  return redis.error_reply('FERRY_GROUP missing')
end

despite_full()
if groupless then
  create_group(meta.cursor ~= 0 and meta.cursor or start) -- one destroyed by hand goes on from where it was
end
if rule ~= '' then
  meta.rule = rule
end
write('ZADD', LEASES, now + lease, worker)
write('HSET', WORKERS, worker, info)
call('HSETNX', HELD, 'call', 0)
commit()
return 1
