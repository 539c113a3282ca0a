-- An immediate retry, or a release. See moves.lua.

return move_each(function(fields, _, message_id, crashes)
  append(KEYS[1], changed(fields, { 'messageId', message_id, 'crashes', crashes }))
end)
