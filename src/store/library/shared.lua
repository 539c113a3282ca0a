-- A limit that channels share, for the scripts in `store/limit`. It is stored like a channel that has only a rate, so
-- `Limits` spaces its starts. Its `state` has:
--   version   goes up with each `configure`, and tells whose copy is the newest after a loss
--   recalled  goes up when the channels that wait should ask again
--   rest      the end of its rest, and in `rested` the channels that asked for it
--   queue     the channels that take turns. Each has its `channel`, how many permits it has `wanted`, the `round` of its next
--             one, and the time `back_by` which it must ask again to keep its place. It can start nothing more before `away_until`,
--             and has `owed` a part of a turn for starting late.
--   round     the latest in which a permit was given
--   last      the `token` and `count` of the last permits, and the `extra_ms` that were left for their start

-- How late a waiting channel may come for its permit. One whose consumer has died holds up the others this long.
Shared.GRACE_MS = 100

-- Nil if the limit is not configured. A script must then write nothing, or a removed limit would leave something.
function Shared.rate()
  return Limits.of(Lines.CHANNEL).rate
end

-- For when a start may be allowed sooner than the channels that wait were told.
function Shared.recall()
  for _, each in ipairs(state.queue or {}) do each.back_by = math.min(each.back_by, Clock.monotonic() + Shared.GRACE_MS) end
  state.recalled = math.max((state.recalled or 0) + 1, Clock.now())
  Writes.save_state()
  Writes.after_commit(function() Notify.limit(request.limit) end)
end

-- What a consumer remembers of the limit: a `LimitCopy`.
function Shared.copy()
  return { settings = stored_settings, version = state.version or 0, recalled = state.recalled or 0 }
end
