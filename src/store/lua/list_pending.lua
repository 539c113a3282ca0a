-- See listing.lua; the list starts at the given id, not after it. Its own values are the consumer, the idle
-- time and the deliveries.
-- KEYS  the stream

local _, held = group_state(KEYS[1])
if held == 0 then return rows end
for _, pending in ipairs(redis.call('XPENDING', KEYS[1], GROUP, after, '+', limit)) do
  local fields = fields_of(KEYS[1], pending[1]) or {}
  local deliveries = pending[4] + (tonumber(value_of(fields, 'crashes') or 0) or 0)
  if not add_row(pending[1], fields, pending[2], pending[3], deliveries) then break end
end
return rows
