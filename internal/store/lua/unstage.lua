-- Follows the push script in its transaction, and deletes the large bodies if
-- that script did not run. It is always sent as source, so it runs even on a
-- server that has lost its scripts. ARGV: the mark that push.lua removes, then the fields.

if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then
  redis.call('HDEL', KEYS[1], unpack(ARGV))
end
