-- Fixes what "all" means for a change that takes many scripts. A second run gives the first one's answer.
--   state  'waiting', 'delayed', 'parked' or 'dead'
-- Returns a `Cutoff`, and unless they are waiting how many there are.

return Receipts.once(function()
  local is_dead = request.state == 'dead'
  local stream = is_dead and keys.dead_letters or keys.stream
  local last = (is_dead or request.state == 'waiting') and call('XREVRANGE', stream, '+', '-', 'COUNT', '1')[1]
  last = last and (is_dead and Ids.shown_dead(last[1]) or last[1]) or NO_ID
  local count = is_dead and call('XLEN', keys.dead_letters) or call('ZCARD', request.state == 'parked' and keys.parked or keys.due)
  return cmsgpack.pack({ { last, state.count or 0, math.max(Ids.now(), Ids.time(last)) }, count })
end)
