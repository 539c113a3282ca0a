-- Success. It needs no fence: the work is done, whoever holds the entry now.
-- KEYS  the stream
-- ARGV  entry ids

redis.call('XACK', KEYS[1], 'DIGIFORCE_APP', unpack(ARGV))
return redis.call('XDEL', KEYS[1], unpack(ARGV))
