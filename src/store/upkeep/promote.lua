-- Ends the delays that are over, and wakes the parked messages whose time has come. Returns the time until the next of
-- either, if there is any.

local first = math.min(Moves.promote() or Ids.NEVER, Parking.wake_due() or Ids.NEVER)
return first < Ids.NEVER and math.max(first - Clock.now(), 0)
