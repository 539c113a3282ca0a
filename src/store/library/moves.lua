-- Every change of a message's place: `enqueue`, `delay`, `bury` and `finish`. Each takes the message out of where it is,
-- and none is refused for room. A message moves only once in a commit.

local MAX_ATTEMPTS = 10
-- Before a debounced message looks again whether the one before it has ended. That one's end usually tells it.
local OVERDUE_WAIT_MS = 5000

local function save(message)
  write('HSET', keys.records, message.key, cmsgpack.pack(message.record))
end

local function change_fields(message, changes)
  message.fields, message.body = changed(fields_of(message) or {}, changes), nil
  message.is_changed = true
end

local function add_attempt(record, attempt)
  record.attempts = record.attempts or {}
  table.insert(record.attempts, attempt)
  if #record.attempts > MAX_ATTEMPTS then table.remove(record.attempts, 1) end
end

local function leave_line(message)
  local key, record, line = message.key, message.record, message.record.line
  if message.turn then
    write('HDEL', keys.active, key)
    if not message.keeps_turn and is_group(line) then
      write('ZREM', keys.lines, line .. 'r' .. message.turn)
      wake(line)
    end
  elseif line then
    write('ZREM', keys.lines, line .. 'w' .. spot_of(key, record))
    if not record.due then
      write('ZREM', keys.waiting, item_of(record.place or key, key))
      end_turns()
    end
    wake(line, true)
  end
end

local function leave(message)
  local key, record = message.key, message.record
  if message.has_left then return end
  message.has_left = true
  if record.name or record.debounce or record.due then write_names(false, key, record) end
  if message.place == 'active' then
    write('HDEL', keys.cancelled, message.id)
    if settings.concurrency then ring() end
  end
  if record.dead then
    write('XDEL', keys.dead_letters, record.dead)
    if record.holds then
      write('ZREM', keys.lines, record.line .. 'h' .. key, CHANNEL .. key)
      wake(record.line)
    end
  elseif record.entry then
    if message.place == 'active' then write('XACK', keys.stream, record.entry) end
    write('XDEL', keys.stream, record.entry)
  else
    leave_line(message)
    if record.due then write('ZREM', keys.due, item_of(record.due, key)) end
  end
  record.entry, record.dead, record.died, record.holds, record.due, record.rests, record.is_awaited, record.is_started = nil
end

-- A message that is not stored yet. `body` has its fields, packed.
local function new_message(key, body, line, priority)
  local record = { line = line, priority = priority }
  if time_of(key) ~= now() then record.published = now() end
  return { key = key, record = record, body = body, has_left = true }
end

local function store_body(message)
  local record = message.record
  if message.is_changed or not (message.has_body and record.size) then
    local body = message.body or cmsgpack.pack(fields_of(message) or {})
    write('HSET', keys.bodies, message.key, body)
    record.size = #body
  end
  if record.name or record.debounce or record.due then write_names(true, message.key, record) end
  save(message)
end

-- `further` fields stand behind the entry's own, which stay intact whatever their names.
local function store_entry(message, where, further)
  local key, record = message.key, message.record
  local fields = fields_of(message)
  local identity = { 'messageId', message_id_of(message), 'queueKey', not is_key(message_id_of(message)) and key }
  if not further then fields, identity = changed(fields, identity), {} end
  -- Lua's unpack fails on thousands of values, which a foreign entry may have.
  if #fields > 3000 then
    fields = changed({ 'packedFields', cmsgpack.pack(fields) }, {
      'content', value_of(fields, 'content') or false, 'options', value_of(fields, 'options') or false,
      'messageId', value_of(fields, 'messageId') or false, 'queueKey', value_of(fields, 'queueKey') or false,
    })
  end
  for _, value in ipairs(changed(changed({}, identity), further or {})) do fields[#fields + 1] = value end
  if message.has_body then write('HDEL', keys.bodies, key) end
  if record.name or record.debounce then write_names(true, key, record) end
  write_late('HSET', keys.records, key, function()
    record[where] = call('XADD', where == 'dead' and keys.dead_letters or keys.stream, '*', unpack(fields))
    return cmsgpack.pack(record)
  end)
end

local function set_place(message, place)
  message.record.place = place ~= message.key and place or nil
end

-- Makes it wait: at the end of the stream, or in its line at `place`, which by default is the end too.
local function enqueue(message, place)
  local key, record, is_new = message.key, message.record, not message.place
  leave(message)
  if not record.line then
    store_entry(message, 'entry')
    return ring()
  end
  use_turns()
  place = place or next_place()
  set_place(message, place)
  store_body(message)
  write('ZADD', keys.lines, '0', record.line .. 'w' .. spot_of(key, record))
  write('ZADD', keys.waiting, '0', item_of(place, key))
  if is_new then offer(record.line, record.priority or 0) else wake(record.line, true) end
end

-- As `enqueue` does for a new message of a line, but with no record. Returns its key.
local function enqueue_bare(body, line, priority)
  use_turns()
  local key = next_place()
  write('HSET', keys.bodies, key, body)
  write('ZADD', keys.lines, '0', line .. 'w' .. key .. traits_for(false, priority, #body))
  write('ZADD', keys.waiting, '0', key)
  offer(line, priority or 0)
  return key
end

local first_due

local function notify_if_first(due)
  if first_due == nil then first_due = call('ZRANGE', keys.due, '0', '0')[1] or false end
  if first_due ~= true and not (first_due and is_before(sub(first_due, 1, ID_LENGTH), due)) then
    first_due = true
    after_commit(function() notify('due') end)
  end
end

-- Makes it wait until the time of the id `due`. It stands in its line meanwhile, so it has its place however late
-- that time is noticed: by default the place of that time.
local function delay(message, due, place, rests)
  local key, record = message.key, message.record
  leave(message)
  record.due, record.rests, record.is_awaited = due, rests, place and true
  write('ZADD', keys.due, '0', item_of(due, key))
  notify_if_first(due)
  if record.line then
    use_turns()
    local ahead = (state.ms or 0) - now()
    set_place(message, place or ahead > 0 and id_at(time_of(due) + ahead) or due)
  end
  store_body(message)
  if record.line then write('ZADD', keys.lines, '0', record.line .. 'w' .. spot_of(key, record)) end
end

-- Never early, since the clock is rounded down.
local function due_in(wait_ms)
  return id_at(now() + 1 + wait_ms)
end

local function place_of(message)
  return message.record.line and not message.record.entry and (message.record.place or message.key) or nil
end

-- Ends a delay. One that is ended early keeps only a place that it had before.
local function fall_due(message)
  local record, place = message.record, place_of(message)
  local before = record.after and message_by_key(record.after)
  record.is_overdue = before and before.place ~= 'dead' or nil
  if record.is_overdue then return delay(message, due_in(OVERDUE_WAIT_MS)) end
  record.after = nil
  if not record.line then change_fields(message, { 'waitedAs', record.due }) end
  enqueue(message, place and time_of(place) <= math.max(now(), state.ms or 0) and place or nil)
end

local function let_next_go(debounce)
  for _, key in ipairs(named('b', debounce, '4')) do
    local message = message_by_key(key)
    if message and message.place == 'delayed' and message.record.is_overdue then fall_due(message) end
  end
end

-- What every end has in common: it frees the message's place, its group, its id and its debounce key.
local function come_to_end(message)
  local debounce = message.record.debounce
  leave(message)
  if debounce then after_commit(function() let_next_go(debounce) end) end
  message.record.debounce, message.record.after, message.record.is_overdue = nil
end

-- Ends it for good. An `outcome` is kept for its keep_ms, as a `Standing`.
local function finish(message, outcome)
  local key, record = message.key, message.record
  come_to_end(message)
  write('HDEL', keys.records, key)
  if message.has_body then write('HDEL', keys.bodies, key) end
  if not outcome then return end
  if outcome.attempt then add_attempt(record, outcome.attempt) end
  outcome.key, outcome.name, outcome.published, outcome.attempts = key, record.name, record.published, record.attempts
  outcome.ended, outcome.expires, outcome.progress = now(), now() + outcome.keep_ms, outcome.progress or record.progress
  outcome.attempt, outcome.keep_ms = nil
  write('HSET', keys.outcomes, key, cmsgpack.pack(outcome))
  write('ZADD', keys.expiries, outcome.expires .. '', 'o' .. key)
  write_names(true, key, outcome)
  notify_followers(message_id_of(message))
end

local function cancel(message)
  local fields = fields_of(message) or {}
  local keep_ms = tonumber(match(value_of(fields, 'keep') or '', '^[1-9]%d*$') or '')
  finish(message, keep_ms and {
    state = 'cancelled',
    keep_ms = math.min(keep_ms, 1e12),
    options = value_of(fields, 'options'),
    group = value_of(fields, 'queueGroup'),
    priority = value_of(fields, 'queuePriority'),
  })
end

local function hold_group(letter)
  letter.record.holds = true
  write('ZADD', keys.lines, '0', letter.record.line .. 'h' .. letter.key)
  write('ZADD', keys.lines, '0', CHANNEL .. letter.key)
end

local dead_count

local function dead_letter_room()
  dead_count = dead_count or call('XLEN', keys.dead_letters)
  return policy.dead_letter_max_len - dead_count
end

-- Makes it a dead letter. Returns how many older ones have made room: one out for one in, since an instance with a
-- lower bound than the others must not wipe out their dead letters.
local function bury(message, reason, error_text)
  local record, oldest = message.record, nil
  if dead_letter_room() <= 0 then
    commit()
    oldest = entry_after(keys.dead_letters, NO_ID)
    if oldest then finish(message_in_entry('dead', oldest[1], oldest[2])) end
    spend(oldest and oldest[2])
  end
  local holds = place_of(message) and limits_of(record.line).holds_on_dead
  come_to_end(message)
  record.died, dead_count = now(), dead_count + (oldest and 0 or 1)
  if holds then hold_group(message) end
  store_entry(message, 'dead', { 'reason', reason, 'error', error_text })
  if value_of(fields_of(message) or {}, 'keep') then notify_followers(message_id_of(message)) end
  return oldest and 1 or 0
end

local function first_due_time()
  return time_of(call('ZRANGE', keys.due, '0', '0')[1] or '')
end

-- Ends the delays that are over, in due order. Returns the time of the first that is left.
local function promote()
  local first = first_due_time()
  if not first or first > now() then return first end
  -- Half a batch, since a message for the stream takes commands of its own.
  local items, due_keys = call('ZRANGE', keys.due, '0', MAX_ENTRIES / 2 - 1 .. ''), {}
  for at, item in ipairs(items) do
    if time_of(item) > now() then break end
    due_keys[at] = key_in(item)
  end
  local records, at = call('HMGET', keys.records, unpack(due_keys)), 1
  while due_keys[at] and has_budget() do
    local message = with_body(due_keys[at], unpacked(records[at] or ''))
    if message.id ~= sub(items[at], 1, ID_LENGTH) or message.place ~= 'delayed' then
      write('ZREM', keys.due, items[at])
      if not records[at] then
        write('HDEL', keys.bodies, message.key)
        write('ZREM', keys.names, 'k' .. message.key)
      end
    elseif message.record.line or fields_of(message) then
      fall_due(message)
    else
      finish(message)
    end
    spend(message.fields)
    at = at + 1
  end
  commit()
  return first_due_time()
end

local function is_id_in_use(id)
  local message = find({ text = id })
  return message and message.place ~= 'dead'
end

-- An id names its latest message.
local function forget_outcomes_of(id)
  for _, ending in ipairs(named('i', id, '8')) do
    if sub(ending, 1, 1) == 'b' then forget_outcome(sub(ending, 2)) end
  end
end
