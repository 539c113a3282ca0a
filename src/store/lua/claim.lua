-- The second look at expired entries: takes over those that nobody has renewed or claimed since the first.
-- KEYS  the stream
-- ARGV  the consumer; then for each entry its id, owner, delivery count and least idle time
-- Returns for each entry that it got to: its fields, 0 when it is not to be had, or 2 when it was deleted.

local stream, results, bytes = KEYS[1], {}, 0
for at = 2, #ARGV, 4 do
  local id, owner, count, least_idle = unpack(ARGV, at, at + 3)
  local pending, result = held_by(stream, id, owner, count), 0
  if pending and pending[3] >= tonumber(least_idle) then
    result = fields_of(stream, id)
    if result then
      redis.call('XCLAIM', stream, GROUP, ARGV[1], 0, id, 'RETRYCOUNT', count + 1, 'JUSTID')
      bytes = bytes + size_of(result)
    else
      redis.call('XACK', stream, GROUP, id)
    end
  end
  results[#results + 1] = result or 2
  if bytes > BYTE_BUDGET then break end
end
return results
