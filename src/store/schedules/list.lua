-- Lists some schedules. It writes nothing.
--   cursor  of HSCAN
-- Returns the next cursor, and then a `ScheduleRow` for each.

local page = call('HSCAN', keys.schedules, request.cursor, 'COUNT', MAX_ENTRIES)
local reply, found = { page[1] }, page[2]
for at = 1, #found, 2 do
  local last = decoded(call('HGET', keys.schedule_runs, found[at]) or '')
  reply[#reply + 1] = cmsgpack.pack({
    id = found[at],
    definition = found[at + 1],
    next_at = tonumber(call('ZSCORE', keys.schedule_times, found[at]) or ''),
    last_at = tonumber(last.run_at or ''),
    skipped = tonumber(last.skipped or 0) or 0,
  })
end
return reply
