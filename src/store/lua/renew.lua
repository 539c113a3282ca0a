-- Renews leases by resetting the entries' idle time. It touches only the stream.
-- KEYS  the stream
-- ARGV  the consumer, then pairs of entry id and delivery count
-- Returns for each: 1 renewed, 0 lost, 2 trimmed (Redis 7 then drops it from the pending list).

local stream, name = KEYS[1], ARGV[1]
local claim, is_held = { 'XCLAIM', stream, GROUP, name, 0 }, {}
for at = 2, #ARGV, 2 do
  if held_by(stream, ARGV[at], name, ARGV[at + 1]) then
    claim[#claim + 1], is_held[at] = ARGV[at], true
  end
end

local is_renewed = {}
if #claim > 5 then
  claim[#claim + 1] = 'JUSTID'
  for _, id in ipairs(redis.call(unpack(claim))) do is_renewed[id] = true end
end

local results = {}
for at = 2, #ARGV, 2 do
  results[#results + 1] = is_renewed[ARGV[at]] and 1 or is_held[at] and 2 or 0
end
return results
