-- Releases held entries by hand, whoever holds them.
-- KEYS  the stream
-- ARGV  entry ids
-- Returns how many it looked at, and how many it moved.

local stream, seen, moved, bytes = KEYS[1], 0, 0, 0
local _, held = group_state(stream)
if held == 0 then return { #ARGV, 0 } end
allow_at_maxmemory(stream)
for _, id in ipairs(ARGV) do
  if bytes > BYTE_BUDGET then break end
  local pending = redis.call('XPENDING', stream, GROUP, id, id, 1)[1]
  local fields = pending and fields_of(stream, id)
  if fields then
    local crashes = (tonumber(value_of(fields, 'crashes') or 0) or 0) + pending[4] - 1
    local message_id = value_of(fields, 'messageId') or id
    append(stream, changed(fields, { 'messageId', message_id, 'crashes', crashes > 0 and tostring(crashes) }))
    moved, bytes = moved + 1, bytes + size_of(fields)
  end
  if pending then remove(stream, id) end
  seen = seen + 1
end
return { seen, moved }
