-- Stores one flush of one publisher, once however often it is sent.
--   options  each message's; its content is the attachment in the same place, '' if it has timed out
--   extras   by place, for the messages that have any: those of `PublishExtras` in Rust, with `dedupe_key`,
--            `due` and `delayed_id`; and for a caller's id `id_word` and `outcome_key`
--   was_kept  it comes from the host's storage, with the channel's later publishes behind it. So it waits only for
--            room in the stream, and passes the bounds of a group and of the delayed messages.
-- Returns words: the number of entries that overflowed, then for each message that it got to its id, '=' and the
-- id of the message that it duplicates, '!' and what is full, or '-'. Where a bound was met, a second line
-- has the stored settings.

-- Extras that are stored, each with its field's name.
local EXTRA_FIELDS = { 'traceparent', 'traceparent', 'keep', 'keep', 'group', 'queueGroup', 'priority', 'queuePriority' }

local count, options, all_extras = #request.options, request.options, request.extras
local results, overflowed, was_full = { 0 }, 0, false
local to_stream, to_delayed, to_dead, last_read

-- A message that goes past the bound pushes out one waiting entry, the oldest. That may be itself.
local function enter_past_bound(fields, message)
  last_read = last_read or consumer_group().last_read
  if to_dead == nil then
    to_dead = policy.overflow ~= 'drop' and way_in('dead_letter', count)
    check_leaving('waiting')
  end
  local oldest = entry_after(keys.stream, last_read)
  local id = enter(to_stream, fields, message)
  oldest = oldest or entry_after(keys.stream, last_read)
  local message_id = message_id_of(oldest[1], oldest[2])
  if to_dead then
    local error_text = 'the stream was longer than maxLen (' .. policy.max_len .. ')'
    enter(to_dead, oldest[2], { message_id = message_id, reason = 'overflow', error = error_text })
  end
  overflowed, last_read = overflowed + leave('waiting', { oldest[1] }, { message_id }), oldest[1]
  spend(oldest[2])
  return id
end

local function enter_stream(fields, message)
  if to_stream.entered < to_stream.free or not has_room(to_stream) then return enter(to_stream, fields, message) end
  return enter_past_bound(fields, message)
end

local function refuse(way)
  was_full = true
  return '!' .. way.full
end

local function enter_later(fields, id, message_id, due)
  to_delayed = to_delayed or way_in(request.was_kept and 'backoff' or 'delay', count)
  return enter(to_delayed, fields, { id = id, message_id = message_id, due = due })
end

-- All publishes with one key have one id among the delayed messages, so each takes the place of the last.
local function store_debounced(fields, extras)
  local id = 'debounce:' .. extras.debounce.key
  local earlier = delayed_fields_of(id)
  local latest = earlier and tonumber(value_of(earlier, 'latestDue') or '')
    or extras.debounce.max_wait_ms and extras.due - extras.delay_ms + extras.debounce.max_wait_ms
  fields = changed(fields, { 'latestDue', latest and string.format('%.0f', latest) or false })
  local due = math.min(extras.due, latest or math.huge)
  if not earlier then return enter_later(fields, id, extras.delayed_id, due) and extras.delayed_id or refuse(to_delayed) end
  local message_id = message_id_of(id, earlier)
  enter(way_in('backoff', 1), fields, { id = id, message_id = message_id, due = due })
  return '=' .. message_id
end

-- Such a message evicts none, and is never evicted.
local function refusal_in_line(line)
  if limits_of(line).max_len and not request.was_kept then
    finish_joining()
    if is_line_full(line) then return refuse({ full = 'group' }) end
  end
  if to_stream.entered >= math.min(to_stream.free, to_stream.room) then
    return refuse({ full = to_stream.full == 'stream' and 'ruled' or to_stream.full })
  end
end

local function store_with_extras(fields, extras)
  local first = extras.dedupe and call('MGET', extras.dedupe_key)[1]
  if first then return '=' .. first end
  if extras.id and locate({ text = extras.id }) then return '=' .. extras.id_word end
  if extras.group or extras.priority then check_line_commands() end
  local length = 4
  -- The gaps reserve room for one more field.
  fields = { fields[1], fields[2], fields[3], fields[4], nil, nil }
  for at = 1, #EXTRA_FIELDS, 2 do
    local value = extras[EXTRA_FIELDS[at]]
    if value then fields[length + 1], fields[length + 2], length = EXTRA_FIELDS[at + 1], value, length + 2 end
  end
  if extras.debounce then return store_debounced(fields, extras) end
  local id
  if extras.due then
    id = enter_later(fields, extras.delayed_id, extras.id or extras.delayed_id, extras.due)
  elseif extras.group or extras.priority then
    local priority = tonumber(extras.priority) or 0
    local line = line_named(extras.group, priority)
    local refusal = refusal_in_line(line)
    if refusal then return refusal end
    id = enter(to_stream, fields, { message_id = extras.id, line = line, priority = priority })
  else
    id = enter_stream(fields, extras.id and { message_id = extras.id })
  end
  if not id then return refuse(extras.due and to_delayed or to_stream) end
  -- An id names its latest message.
  if extras.id then call('UNLINK', extras.outcome_key) end
  local word = extras.id_word or id
  if extras.dedupe then call('SET', extras.dedupe_key, word, 'PX', extras.dedupe.ttl_ms) end
  return word
end

local function store(first, last)
  local fields, free = { 'content', '', 'options', '' }, math.min(to_stream.free, to_stream.room)
  for at = first, last do
    if overflowed > 0 and not has_budget() then break end
    fields[2], fields[4] = attachments[at], options[at]
    if fields[2] == '' then
      results[at + 1] = '-'
    elseif all_extras[at] then
      results[at + 1] = store_with_extras(fields, all_extras[at])
    elseif to_stream.entered < free then
      results[at + 1] = enter(to_stream, fields)
    else
      results[at + 1] = enter_stream(fields) or refuse(to_stream)
    end
  end
end

local function open()
  to_stream = way_in('publish', count)
end

return once(function()
  store(1, math.min(count, 1))
  finish_joining()
  -- What is stored is reported. A message that fails comes first in the next flush, and fails there.
  pcall(store, 2, count)
  finish_joining()
  results[1] = overflowed
  return table.concat(results, ' ') .. ((was_full or overflowed > 0) and '\n' .. stored_settings or '')
end, open)
