-- Publishes schedules' messages, and moves each schedule on to its next time. Many instances may try this for one due
-- time, and only the first finds the schedule unchanged.
--   firings  each with:
--              id, definition, due  of the schedule, as they were read; no due for a run by hand
--              next_at, missed      its next time, and how many times it has missed
--              run_at, message_id   if there is a message to publish
--              skips_overlap        publish none while the last one has not ended
-- Returns a `Fired` for each that it got to.

local function publish(firing, last)
  -- This time has had its run already, as may happen after a change of timing.
  if firing.due and last.at and firing.run_at <= last.at then return 'taken' end
  if firing.skips_overlap and last.message_id and Find.is_id_in_use(last.message_id) then return 'overlap' end
  local fields = unpacked(call('HGET', keys.schedule_messages, firing.id) or '')
  if not fields[2] then return 'damaged' end
  Budget.spend(fields)
  local line, priority = Lines.for_fields(fields)
  if Room.take(line) then return 'full' end
  fields = Fields.with_changes(fields, { 'scheduledAt', firing.run_at .. '', 'messageId', firing.message_id })
  local message = Messages.new(Ids.new_place(), cmsgpack.pack(fields), line, priority)
  message.record.name = firing.message_id
  Moves.enqueue(message, message.key)
  last.message_id, last.run_at = firing.message_id, firing.run_at
  if firing.due then last.at = firing.run_at end
  return 'published'
end

local function fire(firing)
  if call('HGET', keys.schedules, firing.id) ~= firing.definition then return 'taken' end
  if firing.due and tonumber(call('ZSCORE', keys.schedule_times, firing.id) or '') ~= firing.due then return 'taken' end
  local last = decoded(call('HGET', keys.schedule_runs, firing.id) or '')
  local result = firing.run_at and publish(firing, last) or 'passed'
  if firing.due then
    if firing.next_at then
      Writes.add('ZADD', keys.schedule_times, firing.next_at .. '', firing.id)
    else
      Writes.add('ZREM', keys.schedule_times, firing.id)
    end
    local is_skipped = result == 'overlap' or result == 'full' or result == 'damaged'
    last.skipped = (tonumber(last.skipped) or 0) + firing.missed + (is_skipped and 1 or 0)
  end
  Writes.add('HSET', keys.schedule_runs, firing.id, cjson.encode(last))
  return result
end

return Receipts.once(function()
  local results = {}
  for at, firing in ipairs(request.firings) do
    if not Budget.is_left() then break end
    results[at] = fire(firing)
  end
  return cmsgpack.pack(results)
end)
