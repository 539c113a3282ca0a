-- Takes over entries of the stream whose leases have run out, unless somebody has renewed or claimed them meanwhile.
--   consumer   who takes them
--   entries    each with id, owner (an attachment), count (its deliveries), new_count and min_idle_ms
--   max_bytes  of the reply, which only a lone entry may pass
-- Returns for each entry that it got to: its fields, 'not_expired', or 'deleted'.

local results, bytes = {}, 0
for at, entry in ipairs(request.entries) do
  if not Budget.is_left() then break end
  local delivery = Streams.delivery_to(keys.stream, entry.id, attachments[entry.owner], entry.count)
  local is_expired = delivery and delivery.idle_ms >= entry.min_idle_ms
  local fields = is_expired and Streams.fields_at(keys.stream, entry.id)
  if fields then
    if bytes > 0 and bytes + Fields.size(fields) > request.max_bytes then break end
    bytes = bytes + Fields.size(fields)
    call('XCLAIM', keys.stream, GROUP, request.consumer, '0', entry.id, 'RETRYCOUNT', entry.new_count .. '', 'JUSTID')
    Budget.spend(fields)
  elseif is_expired then
    call('XACK', keys.stream, GROUP, entry.id)
  end
  results[at] = fields or is_expired and 'deleted' or 'not_expired'
end
return results
