-- Replaces the settings of the channel or of one group, unless another has changed them meanwhile.
--   group    the group, if any
--   as_seen  the text that was read, or ''
--   text     the new one, or '' for none
--   names    of the settings that the caller has set or removed
--   new_era  for `note_change`
-- Returns 'done' or 'changed'.

local group, text = request.group, request.text

return once(function()
  -- Fails when the name belongs to a key of another type.
  call('XLEN', keys.stream)
  local stored = group and call('HGET', keys.group_settings, group) or not group and stored_settings
  if (stored or '') ~= request.as_seen then return 'changed' end
  if not group and has_channel_limits(decoded(text)) then use_turns() end
  if group then note_change('g' .. group) end
  for _, name in ipairs(group and {} or request.names) do note_change('c' .. name) end
  if group then
    if text == '' then write('HDEL', keys.group_settings, group) else write('HSET', keys.group_settings, group, text) end
    if state.uses_turns then wake(line_named(group), true) end
  elseif text == '' then
    call('UNLINK', keys.settings)
  else
    write('SET', keys.settings, text)
  end
  end_turns()
  ring()
  notify('settings')
  return 'done'
end)
