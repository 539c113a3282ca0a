-- Gives a shared limit back what a channel has no use for.
--   limit, channel  their names
--   token, count    of the request whose last so many permits have started nothing
--   leaves_queue    the channel has nothing left that waits for the limit

local rate, last = Shared.rate(), state.last
if not rate then return end

local is_awaited = false
for _, each in ipairs(state.queue or {}) do
  if request.leaves_queue and each.channel == request.channel then each.wanted = 0 end
  is_awaited = is_awaited or each.wanted > 0
end
-- Once later permits are given, these would be given again for the same times.
if last and last.token == request.token and request.count > 0 then
  local pace = Limits.pace(Lines.CHANNEL, rate)
  local extra_ms = request.count >= last.count and last.extra_ms or 0
  pace.next_start, state.last = pace.next_start - math.min(request.count, last.count) * pace.gap - extra_ms, nil
  Limits.write_pace(pace)
  if is_awaited and pace.gap > Shared.GRACE_MS then Shared.recall() end
end
Writes.save_state()
Writes.commit()
