-- Stores a shared limit's settings, or removes all of the limit.
--   limit    its name
--   text     the settings, or '' to remove it
--   version  if this restores a copy: the copy's. It never replaces a newer one.

if request.text == '' then
  call('UNLINK', keys.settings, keys.state, keys.rates)
  Notify.limit(request.limit)
  return
end
if request.version and Shared.rate() and (state.version or 0) >= request.version then return end

state.version, state.last = request.version or math.max((state.version or 0) + 1, Clock.now()), nil
-- Turns that were owed under a quick rate would take far longer under a slow one.
for _, each in ipairs(state.queue or {}) do each.round = math.min(each.round, (state.round or 0) + 1) end
Writes.add('SET', keys.settings, request.text)
Shared.recall()
Writes.commit()
