-- Renews leases by resetting the entries' idle time. It touches only their stream.
--   consumer  who has them
--   entries   each with id and count (its deliveries)
-- Returns for each 'ours', 'lost' or 'trimmed' (Redis 7 then drops it from the pending list).

local results, ids = {}, {}
for at, entry in ipairs(request.entries) do
  results[at] = Streams.delivery_to(keys.stream, entry.id, request.consumer, entry.count) and 'trimmed' or 'lost'
  if results[at] ~= 'lost' then ids[#ids + 1] = entry.id end
end

if ids[1] then
  ids[#ids + 1] = 'JUSTID'
  local is_renewed = {}
  for _, id in ipairs(call('XCLAIM', keys.stream, GROUP, request.consumer, 0, unpack(ids))) do is_renewed[id] = true end
  for at, entry in ipairs(request.entries) do
    if is_renewed[entry.id] then results[at] = 'ours' end
  end
end
return cmsgpack.pack(results)
