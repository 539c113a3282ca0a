-- The time in milliseconds. It stands still while a script runs.

local clock

-- Redis's clock, rounded down. Hosted Redis may forbid TIME in a script, so it is read from the id of an entry in a
-- new stream. An old stream would not do, since its ids never go back.
--
-- A test can move its queue's clock ahead of Redis's, by `clock_offset`. See `clock.rs`.
function Clock.now()
  if not clock then
    -- At maxmemory Redis refuses a script only if its first write adds data, and only a publish may be refused.
    if not (receipt and receipt.adds_data) then call('UNLINK', keys.clock) end
    clock = match(call('XADD', keys.clock, '*', '', ''), '^%d+') + clock_offset
    call('UNLINK', keys.clock)
  end
  return clock
end

-- The clock of rates and rests. It never goes back, so they never wait longer than their own length.
function Clock.monotonic()
  -- Without the offset, or a request that was sent before that grew would pass for a clock that was set back.
  local time = Clock.now() - clock_offset
  if time + (state.skew or 0) < (state.seen or 0) then state.skew = state.seen - time end
  if state.seen ~= time + (state.skew or 0) then
    state.seen = time + (state.skew or 0)
    Writes.save_state()
  end
  return state.seen + clock_offset
end

-- Adds an entry whose id tells the time, and returns that id. Redis's own choice follows the last id, if that is later.
function Clock.add_entry(stream, ...)
  local id = clock_offset > 0 and redis.pcall('XADD', stream, Clock.now() .. '-0', ...)
  return type(id) == 'string' and id or call('XADD', stream, '*', ...)
end
