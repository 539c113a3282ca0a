-- Fixes what "all" means for a change that takes many scripts. A second run gives the first one's answer.
--   place  'waiting', 'delayed' or 'dead'
-- Returns a `Mark`, and for dead letters or delayed messages how many there are.

return once(function()
  local place = request.place
  local last = place ~= 'delayed' and call('XREVRANGE', place == 'dead' and keys.dead_letters or keys.stream, '+', '-', 'COUNT', '1')[1]
  last = last and (place == 'dead' and shown_id(last[1]) or last[1]) or NO_ID
  local count = place == 'dead' and call('XLEN', keys.dead_letters) or call('ZCARD', keys.due)
  return cmsgpack.pack({ { last, state.count or 0, math.max(now(), state.ms or 0, time_of(last)) }, count })
end)
