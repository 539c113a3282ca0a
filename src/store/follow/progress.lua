-- Notes the progress of running messages.
--   consumer  who holds them
--   entries   each with id, key, count (its deliveries), progress, and is_kept

for _, entry in ipairs(request.entries) do
  local message = message_held_by(request.consumer, entry)
  if message then
    message.record.progress = entry.progress
    save(message)
    if entry.is_kept then notify_followers(message_id_of(message)) end
  end
end
commit()
return 1
