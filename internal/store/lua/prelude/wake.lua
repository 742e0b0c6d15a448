-- Wakes one worker that is blocked, which only a queue's are, and one that
-- listens. Each passes the word on if it leaves work behind, so a push never
-- stampedes all of them.
local function wake(blocked, signals)
  if blocked and redis.call('LLEN', WAKE) == 0 then
    redis.call('RPUSH', WAKE, '1')
  end
  for _ = 1, 4 do
    local worker = redis.call('SPOP', IDLE)
    if not worker or redis.pcall('PUBLISH', signals .. ':' .. worker:match('^%w+'), worker) ~= 0 then
      return
    end
  end
end
