-- Cancels a message. An active one only gets a note in `cancelled`, since its consumer alone knows whether it has started.
--   name   as `Find.by_message_id` takes it
--   asked  from an earlier call: the id that has the note
-- Returns 'removed', 'signalled', 'finished' or 'unknown'; or, while there is no answer, the active message's id.

local asked = request.asked

return Receipts.once(function()
  local answer = asked and Receipts.read('cancel ' .. asked)
  if answer then return answer end
  local message, outcome = Find.by_message_id(request.name, Clock.now())
  if asked and asked ~= (message and message.id) then Writes.add('HDEL', keys.cancelled, asked) end
  if not message or message.state == 'dead' then
    return (asked or message or outcome and (unpacked(outcome).expires or 0) > Clock.now()) and 'finished' or 'unknown'
  end
  if message.state ~= 'active' then
    Moves.cancel(message)
    return 'removed'
  end
  if call('HSET', keys.cancelled, message.id, '1') == 1 then Notify.consumers('cancel') end
  return message.id
end)
