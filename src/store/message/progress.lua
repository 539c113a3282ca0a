-- Stores the progress of running messages.
--   consumer  who has them
--   entries   each a delivery (id, key and count) with progress and is_kept

for _, entry in ipairs(request.entries) do
  local message = Find.delivered_to(request.consumer, entry)
  if message then
    message.record.progress = entry.progress
    Messages.save(message)
    if entry.is_kept then Notify.message_changed(Messages.message_id(message)) end
  end
end
Writes.commit()
return 1
