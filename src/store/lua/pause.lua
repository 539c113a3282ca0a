-- KEYS  the stream, the pause flag
-- ARGV  '1' to pause, '0' to resume

-- Fails when the name belongs to a key of another type.
redis.call('XLEN', KEYS[1])
redis.call('UNLINK', KEYS[2])
if ARGV[1] == '1' then redis.call('SET', KEYS[2], '1') end
notify('pause', KEYS[1])
return 1
