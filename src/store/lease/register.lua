-- Records a consumer's lease and its sign of life.
--   token       the consumer's own
--   record      as JSON
--   held_since  since when it has held its long-held entries, and their stages; '' for none
-- Returns the record that was there before.

-- The deletion comes first, which lets the rest through at maxmemory.
call('HDEL', keys.held_since, request.token)
local before = call('HGET', keys.leases, request.token)
call('HSET', keys.leases, request.token, request.record)
-- Quiet consumers look as often as the shortest lease calls for.
if not before then notify('lease') end
if request.held_since ~= '' then call('HSET', keys.held_since, request.token, request.held_since) end
-- The original adapter settles a cancelled message, and leaves its note.
if redis.pcall('XLEN', keys.stream) == 0 and redis.pcall('XLEN', keys.turns) == 0 then redis.pcall('UNLINK', keys.cancelled) end
return before or ''
