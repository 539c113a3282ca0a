-- One bounded step from format 1 or 2 to this one. Each message moves in one commit, and none is handed out until all
-- have, so a step may be the last that a process takes.
-- Returns 'done' or 'more'; or, while an older release consumes the channel, 'refused' if it has keys of its own
-- there and else 'shared'.

local function is_older_consumer(record)
  -- A sign of life may be late by one round of upkeep.
  return not record.format and now() - (tonumber(record.seen) or 0) <= (tonumber(record.lease) or 0) + 500
end

-- The caller's own script says so, if a newer release has come between.
if (tonumber(match(stored_format or '', '^%d+') or '') or 0) > FORMAT then return 'newer' end
if has_lease_record(is_older_consumer) then return call('EXISTS', keys.old_delayed, keys.old_ruled_mark) > 0 and 'refused' or 'shared' end

local walked_entry, walked_letter = match(stored_format or '', '^%d+ (%S+) (%S+)$')
local walked = { entry = walked_entry or NO_ID, dead = walked_letter or NO_ID }
local OLD_FIELDS = { 'queuePlace', false, 'queueNotBefore', false, 'latestDue', false, 'progress', false }

-- An old place was an entry's id. One that a message has `kept` sorts first in its millisecond. Any other sorts last,
-- since an older publisher may have stored it just after this release stored one.
local function place_from(id, kept)
  local ms, sequence = parts_of(kept or id)
  if not (ms and #ms == 13 and #sequence <= 10) then return next_place() end
  -- New messages must stand behind it, even if the clock has been set back.
  state.ms = math.max(state.ms or 0, tonumber(ms))
  save_state()
  return kept and ms .. '-' .. 1e11 + sequence or id_at(ms)
end

-- `own_key` is for one whose messageId can not be its key.
local function message_from(fields, message_id, own_key)
  message_id = value_of(fields, 'messageId') or message_id
  local key = is_key(message_id) and not message_by_key(message_id) and message_id or own_key
  -- An older consumer has moved a message of this format, and left its record.
  local left = key == message_id and record_of(key)
  if left then write_names(false, key, left) end
  local record = { name = key ~= message_id and message_id or nil, progress = value_of(fields, 'progress') }
  record.line, record.priority = line_of(fields)
  if time_of(key) > now() then record.published = now() end
  local message = { key = key, record = record, fields = changed(fields, OLD_FIELDS), has_left = true, place = 'waiting' }
  change_fields(message, { 'messageId', record.name or false })
  return message
end

local function move_ruled()
  local entry = entry_after(keys.old_ruled, NO_ID)
  if not entry then return false end
  local id, fields = entry[1], entry[2]
  local place, due = place_from(id, value_of(fields, 'queuePlace')), tonumber(value_of(fields, 'queueNotBefore') or '')
  local message, delivery = message_from(fields, id, id_at(time_of(place))), delivery_of(keys.old_ruled, id)
  state.migrated = time_of(id)
  message.record.progress = call('HGET', keys.old_progress, id) or message.record.progress
  if delivery then change_fields(message, { 'crashes', crashes_of(fields) + delivery.count .. '' }) end
  if is_cancelled(id) then
    write('HDEL', keys.cancelled, id)
    cancel(message)
  elseif due and due > now() then
    delay(message, id_at(due), place)
  else
    enqueue(message, place)
  end
  write('XDEL', keys.old_ruled, id)
  spend(fields)
  return true
end

local function move_delayed()
  local id, due = unpack(call('ZRANGE', keys.old_delayed, '0', '0', 'WITHSCORES'))
  if not id then return false end
  local packed = call('HGET', keys.old_delayed_messages, id)
  local fields = unpacked(packed or '')
  if packed then
    due = id_at(math.floor(math.min(math.max(tonumber(due), 1e12), 1e13 - 1)))
    local message = message_from(fields[2] and fields or { 'packedFields', packed }, id, due)
    message.record.debounce, message.record.latest = match(id, '^debounce:(.+)'), tonumber(value_of(fields, 'latestDue') or '')
    if message.record.debounce then change_fields(message, { 'debounced', '1' }) end
    delay(message, due)
  end
  write('ZREM', keys.old_delayed, id)
  write('HDEL', keys.old_delayed_messages, id)
  spend(fields)
  return true
end

-- Entries stay where they are. Those that have moved, or have a name or progress, get their records.
local function walk(where, stream)
  local entry = entry_after(stream, walked[where])
  if not entry then return false end
  local id, fields = entry[1], entry[2]
  walked[where] = id
  spend(fields)
  local progress = where == 'entry' and call('HGET', keys.old_progress, id) or value_of(fields, 'progress')
  if not (progress or where == 'dead' or value_of(fields, 'messageId')) then return true end
  local message = message_in_entry(where == 'dead' and 'dead' or place_in_stream(id, true), id, fields)
  local record, place = message.record, value_of(fields, 'queuePlace')
  record.progress = record.progress or progress
  if where == 'dead' and record.line and place and call('ZSCORE', keys.old_lines, record.line .. 'h' .. id) then
    use_turns()
    set_place(message, place_from(id, place))
    hold_group(message)
  end
  if record.line and message.place == 'waiting' then
    -- Format 1 knew no lines, and may have moved a message of one to the stream.
    enqueue(message, place_from(id, place))
  else
    write_names(true, message.key, record)
    save(message)
  end
  return true
end

local function move_pauses()
  local found = call('ZRANGE', keys.old_lines, '0', MAX_ENTRIES .. '')
  for _, member in ipairs(found) do
    if sub(member, -1) == 'p' and tonumber(sub(member, 1, 4)) == #member - 5 then
      use_turns()
      write('ZADD', keys.lines, '0', member)
    end
    write('ZREM', keys.old_lines, member)
    entries_left = entries_left - 1 / 4
  end
  return found[1]
end

-- Rests and rates stood by line, or '' for the channel.
local function move_time(set, keep)
  local line, time = unpack(call('ZRANGE', set, '0', '0', 'WITHSCORES'))
  if not line then return false end
  if tonumber(time) > now() then keep(line == '' and CHANNEL or line, steady() + math.ceil(time - now())) end
  write('ZREM', set, line)
  spend()
  return true
end

local function keep_rate(line, next_time)
  local rate = limits_of(line).rate
  local pace = rate and pace_of(line, rate)
  if not pace then return end
  pace.next_start = math.max(pace.next_start, next_time)
  save_pace(pace)
end

local function note_progress(format)
  write('SET', keys.format, format .. ' ' .. walked.entry .. ' ' .. walked.dead)
  commit()
end

note_progress(FORMAT - 1)
for _, step in ipairs({
  move_ruled,
  move_delayed,
  function() return walk('entry', keys.stream) end,
  function() return walk('dead', keys.dead_letters) end,
  move_pauses,
  function() return move_time(keys.old_rests, rest) end,
  function() return move_time(keys.old_rates, keep_rate) end,
}) do
  while has_budget() and step() do
    -- A commit for each costs several times what an entry does.
    if additions[1] or removals[1] then entries_left = entries_left - 3 end
    commit()
  end
end
if not has_budget() then
  note_progress(FORMAT - 1)
  return 'more'
end

if has_channel_limits(settings) then use_turns() end
commit()
-- A stream that an older publisher makes anew within the millisecond of its last id would give that id again.
if state.migrated ~= now() then call('UNLINK', keys.old_ruled, keys.old_ruled_mark) end
call('UNLINK', keys.old_ready, keys.old_resting, keys.old_delayed_messages)
call('UNLINK', keys.old_stream_ids, keys.old_delayed_ids, keys.old_dead_ids, keys.old_delayed_gone, keys.old_progress)
note_progress(FORMAT)
return 'done'
