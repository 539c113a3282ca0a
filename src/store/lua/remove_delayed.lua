-- Deletes delayed messages, and returns how many there were.
-- KEYS  the due times, the delayed messages
-- ARGV  their ids; none for all

if #ARGV == 0 then
  local count = redis.call('ZCARD', KEYS[1])
  redis.call('UNLINK', KEYS[1], KEYS[2])
  return count
end
redis.call('HDEL', KEYS[2], unpack(ARGV))
return redis.call('ZREM', KEYS[1], unpack(ARGV))
