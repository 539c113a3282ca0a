-- Lets a shared limit rest, or ends its rest.
--   limit             its name
--   channel, wait_ms  who asks for a rest, and for how long. Without them the rest ends.

if not Shared.rate() then return end
if request.channel then
  state.rest, state.rested = math.max(state.rest or 0, Clock.monotonic() + 1 + request.wait_ms), state.rested or {}
  state.rested[request.channel] = true
  Writes.save_state()
else
  state.rest, state.rested = nil
  Shared.recall()
end
Writes.commit()
