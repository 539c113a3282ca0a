-- Stores a schedule. One whose timing is the same keeps its next time.
--   id, definition  the latter as JSON
--   content         an attachment
--   fields          the other fields of its message
--   next_at         for a new timing; nothing if it has ended
--   new_generation  for `Generation.note_change`

local id, next_at = request.id, request.next_at
-- Fails when the name belongs to a key of another type.
call('XLEN', keys.stream)
local old, new = decoded(call('HGET', keys.schedules, id) or ''), decoded(request.definition)
local is_same = call('ZSCORE', keys.schedule_times, id)
for _, name in ipairs({ 'cron', 'every', 'timeZone', 'startAt' }) do is_same = is_same and old[name] == new[name] end

Generation.note_change('s' .. id, request.new_generation)
-- The time is written first. If only the definition were stored, a second try would keep the old timing's time.
if not is_same and next_at then
  call('ZADD', keys.schedule_times, next_at .. '', id)
elseif not is_same then
  call('ZREM', keys.schedule_times, id)
end
call('HSET', keys.schedule_messages, id, cmsgpack.pack({ 'content', attachments[request.content], unpack(request.fields) }))
call('HSET', keys.schedules, id, request.definition)
if not is_same and call('ZRANGE', keys.schedule_times, '0', '0')[1] == id then Notify.consumers('schedule') end
return 1
