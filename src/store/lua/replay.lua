-- Moves dead letters back to the stream, until that reaches maxLen.
-- KEYS  the stream, the dead letters
-- ARGV  maxLen, then pairs of id and options ('' to keep them)
-- Returns how many it looked at, and how many it moved.

local room = tonumber(ARGV[1]) - redis.call('XLEN', KEYS[1])
local seen, moved, bytes = 0, 0, 0
allow_at_maxmemory(KEYS[1])
for at = 2, #ARGV, 2 do
  if moved >= room or bytes > BYTE_BUDGET then break end
  local id, options = ARGV[at], ARGV[at + 1]
  local fields = fields_of(KEYS[2], id)
  if fields then
    local changes = { 'messageId', false, 'reason', false, 'error', false, 'crashes', false }
    if options ~= '' then changes[9], changes[10] = 'options', options end
    append(KEYS[1], changed(changed(fields, changes), { 'messageId', value_of(fields, 'messageId') or id }))
    redis.call('XDEL', KEYS[2], id)
    moved, bytes = moved + 1, bytes + size_of(fields)
  end
  seen = seen + 1
end
return { seen, moved }
