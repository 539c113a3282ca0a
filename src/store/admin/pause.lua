-- Pauses, or resumes. That also ends a rest, and the delays of the messages that asked for it.
--   is_paused
--   group      only this one
--   new_era    for `note_change`
-- Returns 'more' if it must be called again.

local line = request.group and line_named(request.group) or CHANNEL

local function end_rest()
  if line == CHANNEL and state.rest then
    state.rest = nil
    save_state()
    ring()
  elseif line ~= CHANNEL then
    -- The end of a pause does not cut a backoff short.
    local head = not call('ZSCORE', keys.lines, line .. 'p') and members(line, 'w', 'x', '1')[1]
    local retry = head and message_by_key(key_in_line(line, head))
    if retry and retry.record.is_awaited and not retry.record.rests then fall_due(retry) end
    write('ZREM', keys.lines, line .. 'p', members(line, 's', 't', '1')[1])
    wake(line, true)
  end
  for _, key in ipairs(stored_state and named('s', line, MAX_ENTRIES .. '') or {}) do
    local message = message_by_key(key)
    if message then fall_due(message) else write('ZREM', keys.names, name_prefix('s', line) .. key) end
    spend(message and message.fields)
    if not has_budget() then return 'more' end
  end
end

return once(function()
  -- Fails when the name belongs to a key of another type.
  call('XLEN', keys.stream)
  if not request.group then note_change('p') end
  local reply = not request.is_paused and end_rest() or ''
  if request.group and request.is_paused then
    use_turns()
    end_turns()
    write('ZADD', keys.lines, '0', line .. 'p')
  elseif request.is_paused then
    write('SET', keys.paused, '1')
  elseif not request.group then
    -- Schedules have missed their times up to now.
    if call('EXISTS', keys.paused, keys.schedule_times) == 2 then write('SET', keys.resumed_at, now() .. '') end
    call('UNLINK', keys.paused)
  end
  if not request.group then notify('pause') end
  return reply
end)
