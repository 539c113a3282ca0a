-- Replaces the settings of the channel or of one group, unless somebody has changed them meanwhile.
--   group           the group, if any
--   as_seen         the text that was read, or ''
--   text            the new one, or '' for none
--   names           of the settings that the caller has set or removed
--   new_generation  for `Generation.note_change`
-- Returns 'done' or 'changed'.

local group, text = request.group, request.text

return Receipts.once(function()
  -- Fails when the name belongs to a key of another type.
  call('XLEN', keys.stream)
  local stored = group and call('HGET', keys.group_settings, group) or not group and stored_settings
  if (stored or '') ~= request.as_seen then return 'changed' end
  if not group and Limits.has_channel_limit(decoded(text)) then Turns.enable() end
  if group then Generation.note_change('g' .. group, request.new_generation) end
  for _, name in ipairs(group and {} or request.names) do Generation.note_change('c' .. name, request.new_generation) end
  if group then
    if text == '' then
      Writes.add('HDEL', keys.group_settings, group)
    else
      Writes.add('HSET', keys.group_settings, group, text)
    end
    if state.uses_turns then Ready.wake(Lines.name(group), true) end
  elseif text == '' then
    call('UNLINK', keys.settings)
  else
    Writes.add('SET', keys.settings, text)
  end
  -- The shared limit may be another now.
  state.permit_at = nil
  Turns.interrupt()
  Bell.ring()
  Notify.consumers('settings')
  return 'done'
end)
