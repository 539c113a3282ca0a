-- Lets debounced messages start. Up to then a publish may replace one, though a consumer has read it ahead.
--   consumer  who has them
--   entries   each a delivery (id, key and count)
-- Returns for each that it got to: nothing if it was taken back, else its latest body, or '' for one of the stream.

-- Redis 7 forgets who had an entry that was trimmed, and then the consumer has the only copy.
local function is_trimmed(entry)
  return (Find.record(entry.key) or {}).entry == entry.id and not Streams.fields_at(keys.stream, entry.id)
end

local results = {}
for at, entry in ipairs(request.entries) do
  if not Budget.is_left() then break end
  local message = Find.delivered_to(request.consumer, entry)
  if message then Messages.allow_start(message.key, message.record) end
  local fields = message and Messages.fields(message)
  results[at] = fields and message.turn and cmsgpack.pack(fields) or (message or is_trimmed(entry)) and ''
  Budget.spend(fields)
end
Writes.commit()
return results
