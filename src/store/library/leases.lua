-- Turns that are given together share one lease: an entry of the stream `turns`, which lists the keys of their
-- messages. It is in the pending list like any active entry, so it is renewed and expires in the same way.
--
-- The hash `leases` has each consumer's heartbeat, as JSON. `Heartbeat` in Rust is the other side.

function Leases.create(consumer, message_keys)
  -- Claims nothing, so that the script fails before it adds an entry that it could not claim.
  call('XCLAIM', keys.turns, GROUP, consumer, '0', NO_ID, 'JUSTID')
  local lease = Clock.add_entry(keys.turns, 'keys', cmsgpack.pack(message_keys))
  call('XCLAIM', keys.turns, GROUP, consumer, '0', lease, 'RETRYCOUNT', '1', 'FORCE', 'JUSTID')
  return lease
end

function Leases.drop(lease)
  Writes.add('XACK', keys.turns, lease)
  Writes.add('XDEL', keys.turns, lease)
end

-- Whether some consumer's heartbeat passes the test.
function Leases.any_heartbeat(test)
  local heartbeats = call('HGETALL', keys.leases)
  for at = 2, #heartbeats, 2 do
    if test(decoded(heartbeats[at])) then return true end
  end
end
