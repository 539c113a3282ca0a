-- Stores one flush of one publisher, once however often it is sent.
--   options   each plain message's. Its content is the attachment in the same place, '' if it has timed out.
--   extras    by place, for the other messages, whose attachments have all their fields, packed: group, priority,
--             delay_ms, id and id_word, dedupe (key, ttl_ms), debounce (key, max_wait_ms) and duplicate_of
--   was_spooled  it comes from the host's storage, with the channel's later publishes behind it. So it waits only for
--             room in the stream.
-- Returns words: the number of entries that overflowed, then for each message that it got to its id, '=' and the
-- id of the message that it duplicates, '!' and what is full, or '-'. Where a bound was met, a second line
-- has the stored settings.

local count, options, all_extras = #request.options, request.options, request.extras
local words, stored_count, overflowed, was_full = { 0 }, 0, 0, false
-- Delayed messages are overdue that this script does not get to. Plain ones must stand behind them.
local is_behind

local function catch_up()
  if is_behind ~= nil then return end
  commit()
  local first = stored_state and promote()
  is_behind, entries_left, bytes_left = first and first <= now() or false, MAX_ENTRIES, MAX_BYTES
end

local function evict_oldest()
  local oldest = entry_after(keys.stream, consumer_group(keys.stream).last_read)
  if not oldest then return false end
  local message = message_in_entry('waiting', oldest[1], oldest[2])
  if policy.overflow == 'drop' then
    finish(message)
  else
    bury(message, 'overflow', 'the stream was longer than maxLen (' .. policy.max_len .. ')')
  end
  commit()
  spend(oldest[2])
  overflowed = overflowed + 1
  return true
end

-- A message that goes past the bound pushes out the oldest waiting entry. With none there, that is itself.
local evicts_itself = false

local function refusal_of(line, is_delayed)
  local full = take_room(line, is_delayed, request.was_spooled)
  if full == 'stream' and (policy.overflow == 'drop' or policy.overflow ~= 'reject' and dead_letter_room() > 0) then
    evicts_itself = not evict_oldest()
    return nil
  end
  was_full = was_full or full
  return full and '!' .. full
end

local function append(fields)
  if not is_behind then
    if additions[1] or removals[1] then commit() end
    local id = call('XADD', keys.stream, '*', unpack(fields))
    ring()
    return id
  end
  local message = new_message(id_at(now()), cmsgpack.pack(fields))
  delay(message, message.key)
  return message.key
end

-- The key's message that no other waits for.
local function last_debounced(key)
  local messages, is_awaited = {}, {}
  for _, message_key in ipairs(named('b', key, '4')) do
    local message = message_by_key(message_key)
    if message then messages[#messages + 1], is_awaited[message.record.after or ''] = message, true end
  end
  for _, message in ipairs(messages) do
    if not is_awaited[message.key] then return message end
  end
end

-- The original adapter has no record of its lease.
local function asks_to_start(consumer)
  return has_lease_record(function(record) return record.name == consumer and record.format end)
end

-- One that is only read ahead has not, since its holder asks `start.lua` first.
local function has_begun(message)
  if message.record.attempts then return true end
  if message.place ~= 'active' then return false end
  return message.record.is_started or is_cancelled(message.id) or not (message.turn or asks_to_start(delivery_for(message).consumer))
end

local function replace(message, body, line, extras)
  local record, due = message.record, now() + 1 + extras.delay_ms
  -- Past its maxWait it keeps its place, and its holder. An entry can not be changed, so one of the stream goes to a line.
  local is_late = message.place ~= 'delayed' and record.latest and record.latest <= now()
  line = line or is_late and line_named(nil, 0) or nil
  local place = is_late and (record.line == line and place_of(message) or id_at(time_of(place_of(message) or message.id)))
  local stays = is_late and message.turn and record.line == line
  if not stays then leave(message) end
  message.body, message.fields, message.is_changed = body, nil, true
  if record.name then change_fields(message, { 'messageId', record.name }) end
  record.line, record.priority, record.is_overdue = line, extras.priority, nil
  if stays then
    store_body(message)
  elseif place then
    enqueue(message, place)
  else
    delay(message, id_at(math.min(due, record.latest or due)))
  end
  return '=' .. message_id_of(message)
end

local function store_with_extras(body, extras)
  local line = (extras.group or extras.priority) and line_named(extras.group, extras.priority)
  local dedupe, debounce = extras.dedupe, extras.debounce
  if extras.duplicate_of then return '=' .. extras.duplicate_of end
  if dedupe then
    local expires, first = match(named('d', dedupe.key, '1')[1] or '', '^(%d+) (.*)')
    if expires and tonumber(expires) > now() then return '=' .. first end
  end
  if extras.id and is_id_in_use(extras.id) then return '=' .. extras.id_word end
  local before = debounce and last_debounced(debounce.key)
  if before and not has_begun(before) then return replace(before, body, line, extras) end

  if not (line or extras.delay_ms) then catch_up() end
  local refusal = refusal_of(line, extras.delay_ms)
  if refusal then return refusal end
  local word
  -- A key tells when its message was published, unless the clock has been set back.
  if line and not (extras.delay_ms or extras.id or debounce) and (state.ms or 0) <= now() then
    word = enqueue_bare(body, line, extras.priority)
  elseif line or extras.delay_ms or extras.id then
    local wait_ms = extras.delay_ms and math.min(extras.delay_ms, debounce and debounce.max_wait_ms or math.huge)
    local due = wait_ms and due_in(wait_ms) or not line and is_behind and id_at(now())
    local message = new_message(due or next_place(), body, line, extras.priority)
    local record = message.record
    if extras.id then forget_outcomes_of(extras.id) end
    record.name = extras.id
    if debounce then
      record.debounce, record.after = debounce.key, before and before.key
      record.latest = debounce.max_wait_ms and now() + 1 + debounce.max_wait_ms
    end
    if due then delay(message, due) else enqueue(message, message.key) end
    word = extras.id_word or message.key
  else
    if dedupe then rehearse('ZADD', keys.names) end
    word = append(unpacked(body))
  end
  if dedupe then
    local ending = now() + dedupe.ttl_ms .. ''
    local member = name_prefix('d', dedupe.key) .. ending .. ' ' .. word
    write('ZADD', keys.names, '0', member)
    write('ZADD', keys.expiries, ending, 'n' .. member)
    after_commit(function() forget_expired(2) end)
  end
  return word
end

local function store(first, last)
  local fields = { 'content', '', 'options', '' }
  for at = first, last do
    if overflowed > 0 and not has_budget() then break end
    local extras = all_extras[at]
    if attachments[at] == '' then
      words[at + 1] = '-'
    elseif extras then
      words[at + 1] = store_with_extras(attachments[at], extras)
    else
      catch_up()
      fields[2], fields[4] = attachments[at], options[at]
      words[at + 1] = refusal_of() or append(fields)
    end
    -- The next message may go by the same name.
    if evicts_itself or extras and (extras.id or extras.dedupe or extras.debounce) then commit() end
    if not additions[1] then stored_count = at end
    if evicts_itself then
      evicts_itself = false
      if not pcall(evict_oldest) then discard() end
    end
  end
  commit()
  stored_count = #words - 1
end

return once(function()
  store(1, math.min(count, 1))
  -- What is stored is reported. A message that fails comes first in the next flush, and fails there.
  if not pcall(store, 2, count) then discard() end
  words[1] = overflowed
  return table.concat(words, ' ', 1, stored_count + 1) .. ((was_full or overflowed > 0) and '\n' .. (stored_settings or '') or '')
end)
