-- Publishes schedules' messages, and moves each schedule on to its next time in the same step. Of all who try this
-- for one due time, the first alone finds it unchanged.
--   turns  each with id, definition and due (both as they were read; no due for a run by hand), next_at, missed,
--          and for a run: run_at, message_id and skips_overlap
-- Returns a `Fired` for each that it got to.

local function publish(turn, last)
  -- The same time again, as after a change of timing.
  if turn.due and last.at and turn.run_at <= last.at then return 'taken' end
  if turn.skips_overlap and last.message_id and is_id_in_use(last.message_id) then return 'overlap' end
  local fields = unpacked(call('HGET', keys.schedule_messages, turn.id) or '')
  if not fields[2] then return 'damaged' end
  spend(fields)
  local line, priority = line_of(fields)
  if take_room(line) then return 'full' end
  fields = changed(fields, { 'scheduledAt', turn.run_at .. '', 'messageId', turn.message_id })
  local message = new_message(next_place(), cmsgpack.pack(fields), line, priority)
  message.record.name = turn.message_id
  enqueue(message, message.key)
  last.message_id, last.run_at = turn.message_id, turn.run_at
  if turn.due then last.at = turn.run_at end
  return 'published'
end

local function fire(turn)
  if call('HGET', keys.schedules, turn.id) ~= turn.definition then return 'taken' end
  if turn.due and tonumber(call('ZSCORE', keys.schedule_times, turn.id) or '') ~= turn.due then return 'taken' end
  local last = decoded(call('HGET', keys.schedule_runs, turn.id) or '')
  local result = turn.run_at and publish(turn, last) or 'passed'
  if turn.due then
    if turn.next_at then write('ZADD', keys.schedule_times, turn.next_at .. '', turn.id) else write('ZREM', keys.schedule_times, turn.id) end
    local is_skipped = result == 'overlap' or result == 'full' or result == 'damaged'
    last.skipped = (tonumber(last.skipped) or 0) + turn.missed + (is_skipped and 1 or 0)
  end
  write('HSET', keys.schedule_runs, turn.id, cjson.encode(last))
  return result
end

return once(function()
  local results = {}
  for at, turn in ipairs(request.turns) do
    if not has_budget() then break end
    results[at] = fire(turn)
  end
  return cmsgpack.pack(results)
end)
