-- Records a consumer's lease and its sign of life.
-- KEYS  the lease records, the holding times
-- ARGV  the consumer's token, its record, since when it has held its long-held entries ('' for none)

-- The deletion comes first, which lets the rest through at maxmemory.
redis.call('HDEL', KEYS[2], ARGV[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
if ARGV[3] ~= '' then redis.call('HSET', KEYS[2], ARGV[1], ARGV[3]) end
return 1
