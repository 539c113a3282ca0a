-- Pauses or resumes.
--   is_paused
--   group      only this one
--   now        by Redis's clock, to resume a channel
--   new_era    for `note_change`

return once(function()
  -- Fails when the name belongs to a key of another type.
  call('XLEN', keys.stream)
  if request.group then
    local line = line_named(request.group)
    become_ruled()
    if request.is_paused then call('ZADD', keys.lines, 0, line .. 'p') else call('ZREM', keys.lines, line .. 'p') end
    make_ready(line)
    notify('ready')
    return ''
  end
  note_change('p')
  -- Schedules have missed their times up to now. After an hour those are missed anyway, for being late.
  if request.now and call('EXISTS', keys.paused, keys.schedule_times) == 2 then
    call('SET', keys.resumed_at, string.format('%.0f', request.now), 'PX', 3600000)
  end
  if request.is_paused then call('SET', keys.paused, '1') else call('UNLINK', keys.paused) end
  notify('pause')
  return ''
end)
