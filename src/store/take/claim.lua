-- The second look at orphans of the stream: takes over those that nobody has renewed or claimed since the first.
--   consumer   who takes them
--   entries    each with id, owner (an attachment), count (its deliveries), new_count and min_idle_ms
--   max_bytes  of the reply, which only a lone entry may pass
-- Returns for each entry that it got to: its fields, 'kept' when it is not to be had, or 'deleted'.

local results, bytes = {}, 0
for at, entry in ipairs(request.entries) do
  if not has_budget() then break end
  local delivery = held_by(keys.stream, entry.id, attachments[entry.owner], entry.count)
  local is_expired = delivery and delivery.idle_ms >= entry.min_idle_ms
  local fields = is_expired and entry_fields(keys.stream, entry.id)
  if fields then
    if bytes > 0 and bytes + size_of(fields) > request.max_bytes then break end
    bytes = bytes + size_of(fields)
    call('XCLAIM', keys.stream, GROUP, request.consumer, '0', entry.id, 'RETRYCOUNT', entry.new_count .. '', 'JUSTID')
    spend(fields)
  elseif is_expired then
    call('XACK', keys.stream, GROUP, entry.id)
  end
  results[at] = fields or is_expired and 'deleted' or 'kept'
end
return results
