-- Deletes all dead letters, and returns how many there were.
-- KEYS  the dead letters

local count = redis.call('XLEN', KEYS[1])
redis.call('UNLINK', KEYS[1])
return count
