-- Removes a consumer that is gone, unless it holds entries: XGROUP DELCONSUMER would drop them.
-- KEYS  the stream, the lease records, the holding times
-- ARGV  its name, its token ('' for a foreign one), its record as last seen ('' for any),
--       '1' when a live process has the same name, so that only the record goes

local name, token, record, has_twin = unpack(ARGV)
if record ~= '' and redis.call('HGET', KEYS[2], token) ~= record then return 0 end
local _, _, has_group = group_state(KEYS[1])
if has_group and has_twin ~= '1' then
  if redis.call('XPENDING', KEYS[1], GROUP, '-', '+', 1, name)[1] then return 0 end
  redis.call('XGROUP', 'DELCONSUMER', KEYS[1], GROUP, name)
end
redis.call('HDEL', KEYS[2], token)
redis.call('HDEL', KEYS[3], token)
return 1
