-- Lets debounced messages start. Up to then a publish may replace one, though a consumer has read it ahead.
--   consumer  who holds them
--   entries   each with id, key and count (its deliveries)
-- Returns for each that it got to: nothing if it was taken back, else its latest body, or '' for one of the stream.

-- Redis 7 forgets who held an entry that was trimmed, and then the holder has the only copy.
local function is_trimmed(entry)
  return (record_of(entry.key) or {}).entry == entry.id and not entry_fields(keys.stream, entry.id)
end

local results = {}
for at, entry in ipairs(request.entries) do
  if not has_budget() then break end
  local message = message_held_by(request.consumer, entry)
  if message then allow_start(message.key, message.record) end
  local fields = message and fields_of(message)
  results[at] = fields and message.turn and cmsgpack.pack(fields) or (message or is_trimmed(entry)) and ''
  spend(fields)
end
commit()
return results
