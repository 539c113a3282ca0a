-- Cancels a message.
--   name   as `Find.by_message_id` takes it
--   asked  from an earlier call: the id that has the note
-- Returns 'removed', 'signalled', 'finished' or 'unknown'; or, while there is no answer, the active message's id.
-- ' with errands' follows if it has left any.

local asked = request.asked

return Receipts.once(function()
  local answer = asked and Receipts.read('cancel ' .. asked)
  if answer then return answer end
  local message, outcome = Find.by_message_id(request.name, Clock.now())
  if asked and asked ~= (message and message.id) then Writes.add('HDEL', keys.cancelled, asked) end
  if not message or message.state == 'dead' then
    return (asked or message or outcome and (unpacked(outcome).expires or 0) > Clock.now()) and 'finished' or 'unknown'
  end
  answer = Parking.cancel(message)
  return answer and answer .. (Errands.has_new() and ' with errands' or '') or message.id
end)
