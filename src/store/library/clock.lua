-- The time in milliseconds. It stands still while a script runs.

local clock

-- Redis's clock, rounded down. Hosted Redis may forbid TIME in a script, so it is read from the id of an entry in a
-- new stream. An old stream would not do, since its ids never go back.
function Clock.now()
  if not clock then
    -- At maxmemory Redis refuses a script only if its first write adds data, and only a publish may be refused.
    if not (receipt and receipt.adds_data) then call('UNLINK', keys.clock) end
    clock = tonumber(match(call('XADD', keys.clock, '*', '', ''), '^%d+'))
    call('UNLINK', keys.clock)
  end
  return clock
end

-- The clock of rates and rests. It never goes back, so they never wait longer than their own length.
function Clock.monotonic()
  if Clock.now() + (state.skew or 0) < (state.seen or 0) then state.skew = state.seen - clock end
  if state.seen ~= clock + (state.skew or 0) then
    state.seen = clock + (state.skew or 0)
    Writes.save_state()
  end
  return state.seen
end
