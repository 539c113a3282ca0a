-- Moves delayed messages to the stream, in due order.
-- KEYS  the stream, the due times, the delayed messages
-- ARGV  the time now ('+inf' for all), the stream's bound, the most to move; then ids, to move just those
-- Returns how many it looked at, how many it moved, and the first due time that is left.

local stream, delayed, messages = KEYS[1], KEYS[2], KEYS[3]
local room = tonumber(ARGV[2]) - redis.call('XLEN', stream)
local ids = #ARGV > 3 and { unpack(ARGV, 4) }
  or redis.call('ZRANGEBYSCORE', delayed, '-inf', ARGV[1], 'LIMIT', 0, ARGV[3])

local seen, moved, bytes = 0, 0, 0
if ids[1] then allow_at_maxmemory(stream) end
for _, id in ipairs(ids) do
  if moved >= room or bytes > BYTE_BUDGET then break end
  local packed = redis.call('HGET', messages, id)
  if packed then
    local is_whole, fields = pcall(cmsgpack.unpack, packed)
    -- A damaged one goes on without content, and so ends as a malformed dead letter.
    if not (is_whole and type(fields) == 'table' and fields[2]) then fields = { 'packedFields', packed } end
    append(stream, fields)
    moved, bytes = moved + 1, bytes + #packed
  end
  redis.call('HDEL', messages, id)
  redis.call('ZREM', delayed, id)
  seen = seen + 1
end
return { seen, moved, redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2] or false }
