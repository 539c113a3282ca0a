-- Cancels a message. A held one only gets a note, since its holder alone knows whether it has started.
--   name   as `find` takes it
--   asked  from an earlier call: the id that has the note
-- Returns 'removed', 'signalled', 'finished' or 'unknown'; or, while there is no answer, the held message's id.

local asked = request.asked

return once(function()
  local answer = asked and remembered('cancel ' .. asked)
  if answer then return answer end
  local message, outcome = find(request.name, now())
  if asked and asked ~= (message and message.id) then write('HDEL', keys.cancelled, asked) end
  if not message or message.place == 'dead' then
    return (asked or message or outcome and (unpacked(outcome).expires or 0) > now()) and 'finished' or 'unknown'
  end
  if message.place ~= 'active' then
    cancel(message)
    return 'removed'
  end
  if call('HSET', keys.cancelled, message.id, '1') == 1 then notify('cancel') end
  return message.id
end)
