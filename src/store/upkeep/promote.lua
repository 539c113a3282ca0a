-- Ends the delays that are over. Returns the time until the next one is, if there is any.

local first = Moves.promote()
return first and math.max(first - Clock.now(), 0) or false
