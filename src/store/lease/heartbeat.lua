-- Stores a consumer's heartbeat.
--   token      the consumer's own
--   heartbeat  as JSON
--   notes      its `ActiveNote`s; '' for none
-- Returns the heartbeat that was there before.

-- The deletion comes first, which lets the rest through at maxmemory.
call('HDEL', keys.active_notes, request.token)
local before = call('HGET', keys.leases, request.token)
call('HSET', keys.leases, request.token, request.heartbeat)
-- Quiet consumers must learn of a new lease, since the shortest one decides how often they look.
if not before then Notify.consumers('lease') end
if request.notes ~= '' then call('HSET', keys.active_notes, request.token, request.notes) end
-- The original adapter may have settled a cancelled message, and left its note.
if redis.pcall('XLEN', keys.stream) == 0 and redis.pcall('XLEN', keys.turns) == 0 then
  redis.pcall('UNLINK', keys.cancelled)
end
return before or ''
