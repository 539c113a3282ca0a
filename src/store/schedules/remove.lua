-- Removes a schedule. Messages that it has published stay.
--   id
--   new_generation  for `Generation.note_change`
-- Returns '1' if it was there.

return Receipts.once(function()
  Generation.note_change('s' .. request.id, request.new_generation)
  call('ZREM', keys.schedule_times, request.id)
  call('HDEL', keys.schedule_runs, request.id)
  call('HDEL', keys.schedule_messages, request.id)
  local count = call('HDEL', keys.schedules, request.id)
  if call('EXISTS', keys.schedules) == 0 then call('UNLINK', keys.resumed_at) end
  return tostring(count)
end)
