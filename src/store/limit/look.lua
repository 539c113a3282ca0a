-- A shared limit at one instant. It writes nothing.
--   now  by Redis's clock
-- Returns a `LimitView`, or nothing if the limit is not configured.

local rate, skew = Shared.rate(), state.skew or 0
if not rate then return end
local now = math.max(request.now + skew, state.seen or 0)
local pace = Limits.open_pace(Lines.CHANNEL, rate, now)
local rest = state.rest and state.rest > now and state.rest or nil

local view = { copy = Shared.copy(), waiting = {}, rested = {} }
view.allowed = rest and 0 or Limits.starts_due(pace, now)
view.room = Limits.room(Lines.CHANNEL, rate, now)
view.next_at = view.allowed > 0 and request.now or math.ceil(math.max(pace.next_start - pace.early, rest or 0) - skew)
view.rests_until = rest and rest - skew
for _, each in ipairs(state.queue or {}) do
  if each.wanted > 0 and each.back_by >= now then table.insert(view.waiting, each.channel) end
end
for channel in pairs(rest and state.rested or {}) do table.insert(view.rested, channel) end
return cmsgpack.pack(view)
