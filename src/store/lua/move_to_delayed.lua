-- A retry with a backoff. It is never refused. See moves.lua; the message's first value is its due time.
-- KEYS  the stream, the due times, the delayed messages

local is_first = false
local results = move_each(function(fields, id, message_id, crashes, due)
  fields = changed(fields, { 'messageId', message_id, 'crashes', crashes })
  is_first = schedule(KEYS[2], KEYS[3], id, due, fields) or is_first
end)
if is_first then notify('due', KEYS[1]) end
return results
