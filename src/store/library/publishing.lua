-- Stores new messages, by their options and within the channel's bounds. A script calls `each`, and from there `store`.
-- With `request.is_lenient` later messages wait behind these, so only the stream's bound may refuse one.
--
-- A message's answer is an id, { duplicate = id } or { full = bound }.

local overflowed, was_full = 0, false
-- Whether more delayed messages are due than one script can move. Nil until `promote_first` has run.
local is_behind

-- A new entry must not overtake a delayed message that is already due.
local function promote_first()
  Writes.commit()
  local first = stored_state and Moves.promote()
  is_behind = first and first <= Clock.now() or false
  Budget.reset()
end

local function evict_oldest()
  local oldest = Streams.entry_after(keys.stream, Streams.consumer_group(keys.stream).last_read)
  if not oldest then return false end
  local message = Find.by_entry('waiting', oldest[1], oldest[2])
  if policy.overflow == 'drop' then
    Moves.finish(message, nil, 'cancelled')
  else
    Moves.dead_letter(message, 'overflow', 'the stream was longer than maxLen (' .. policy.max_len .. ')')
  end
  Writes.commit()
  Budget.spend(oldest[2])
  overflowed = overflowed + 1
  return true
end

-- A message that goes past the bound pushes out the oldest waiting entry. With none there, that is itself.
local evicts_itself = false

local function refusal_of(line, is_delayed)
  local full = Room.take(line, is_delayed, request.is_lenient)
  if full == 'stream' and (policy.overflow == 'drop' or policy.overflow ~= 'reject' and Moves.dead_letter_room() > 0) then
    evicts_itself = not evict_oldest()
    return nil
  end
  was_full = was_full or full
  return full and { full = full }
end

-- Returns the id. Behind due messages, it is stored as a delayed one that is due now.
local function append(fields)
  if not is_behind then
    if Writes.has_any() then Writes.commit() end
    local id = Clock.add_entry(keys.stream, unpack(fields))
    Bell.ring()
    return id
  end
  local message = Messages.new(Ids.new_at(Clock.now()), cmsgpack.pack(fields))
  Moves.delay(message, message.key)
  return message.key
end

-- The newest message with this debounce key, which is the one that no other waits for.
local function last_debounced(key)
  local messages, is_awaited = {}, {}
  for _, message_key in ipairs(Names.suffixes('b', key, '4')) do
    local message = Find.by_key(message_key)
    if message then messages[#messages + 1], is_awaited[message.record.after or ''] = message, true end
  end
  for _, message in ipairs(messages) do
    if not is_awaited[message.key] then return message end
  end
end

-- Only a consumer whose heartbeat names a format asks `source/start.lua`. The original adapter has no heartbeat.
local function asks_to_start(consumer)
  return Leases.any_heartbeat(function(heartbeat) return heartbeat.name == consumer and heartbeat.format end)
end

-- One that is only read ahead has not begun, provided that its consumer asks before it starts.
local function has_begun(message)
  if message.record.attempts or Steps.are_open(message.record) then return true end
  if message.state ~= 'active' then return false end
  return message.record.is_started or Messages.is_cancelled(message.id)
    or not (message.turn or asks_to_start(Messages.delivery(message).consumer))
end

-- Gives a debounced message a new body, and starts its wait anew.
local function replace(message, body, line, priority, wait_ms)
  local record, due = message.record, Clock.now() + 1 + wait_ms
  -- Past its maxWait it keeps its place and its consumer. An entry can not be changed, so that goes to a line.
  local is_late = message.state ~= 'delayed' and record.latest and record.latest <= Clock.now()
  line = line or is_late and Lines.name(nil, 0) or nil
  local old_place = Messages.place(message)
  -- A consumer that is late to hear of a `clear` deletes by place, and must not take the new body along.
  local keeps_place = is_late and record.line == line and old_place
    and not (state.cleared and Ids.count(old_place) <= state.cleared[2])
  local place = is_late and (keeps_place and old_place or Ids.new_at(Ids.time(old_place or message.id)))
  local stays = keeps_place and message.turn
  if not stays then Moves.leave(message) end
  message.body, message.fields, message.is_changed = body, nil, true
  if record.name then Messages.change_fields(message, { 'messageId', record.name }) end
  record.line, record.priority, record.is_overdue = line, priority, nil
  if stays then
    Moves.store_body(message)
  elseif place then
    Moves.enqueue(message, place)
  else
    Moves.delay(message, Ids.new_at(math.min(due, record.latest or due)))
  end
  return { duplicate = Messages.message_id(message) }
end

-- The id of the message that a publish at the time `called` repeats, if any.
local function duplicated(dedupe, called)
  -- A message that was published after this one's `ttl` had run out may have overtaken it, and is no match.
  local below = called + dedupe.ttl_ms <= Clock.now() and called + 2 * dedupe.ttl_ms
  local expires, id = match(Names.suffixes('d', dedupe.key, '1', below)[1] or '', '^(%d+) (.*)')
  return expires and tonumber(expires) > called and id
end

-- How much longer a dedupe key is kept if a repeat may wait out an outage in a spool or an outbox.
local OUTAGE_MS = 600000

local function remember(dedupe, called, id)
  local member = Names.prefix('d', dedupe.key) .. called + dedupe.ttl_ms .. ' ' .. id
  local ending = Clock.now() + dedupe.ttl_ms + (request.may_be_late and OUTAGE_MS or 0)
  Writes.add('ZADD', keys.names, '0', member)
  Writes.add('ZADD', keys.expiries, ending .. '', 'n' .. member)
  Writes.after_commit(function() Expiries.sweep(2) end)
end

-- Returns the message's answer.
local function store_with_extras(body, extras, waited_ms, has_new_id)
  local priority, delay_ms = extras.priority and extras.priority + 0, extras.delay_ms ~= 0 and extras.delay_ms
  local line = (extras.group or priority) and Lines.name(extras.group, priority)
  local dedupe, debounce = extras.dedupe, extras.debounce
  -- A debounced message gets its whole wait, so that the publishes behind it can still replace it.
  if delay_ms and not debounce then delay_ms = delay_ms > waited_ms and delay_ms - waited_ms end
  local called = dedupe and (request.waited_until or Clock.now()) - waited_ms
  local first = dedupe and duplicated(dedupe, called)
  if first then return { duplicate = first } end
  if extras.id and not has_new_id and Find.is_id_in_use(extras.id) then return { duplicate = extras.id } end
  local before = debounce and last_debounced(debounce.key)
  if before and not has_begun(before) then return replace(before, body, line, priority, delay_ms) end

  if not (line or delay_ms) and is_behind == nil then promote_first() end
  local refusal = refusal_of(line, delay_ms)
  if refusal then return refusal end
  local id
  -- A bare message's key tells when it was published. If the clock has been set back, that takes a record.
  if line and not (delay_ms or extras.id or debounce) and (state.ms or 0) <= Clock.now() then
    id = Moves.enqueue_bare(body, line, priority)
  elseif line or delay_ms or extras.id then
    local wait_ms = delay_ms and math.min(delay_ms, debounce and debounce.max_wait_ms or math.huge)
    local due = wait_ms and Ids.new_due_in(wait_ms) or not line and is_behind and Ids.new_at(Clock.now())
    local message = Messages.new(due or Ids.new_place(), body, line, priority)
    local record = message.record
    if extras.id and not has_new_id then Expiries.forget_outcomes_of(extras.id) end
    record.name = extras.id
    if debounce then
      record.debounce, record.after = debounce.key, before and before.key
      record.latest = debounce.max_wait_ms and Clock.now() + 1 + debounce.max_wait_ms
    end
    if due then Moves.delay(message, due) else Moves.enqueue(message, message.key) end
    id = extras.id or message.key
  else
    if dedupe then Writes.check('ZADD', keys.names) end
    id = append(unpacked(body))
  end
  if dedupe then remember(dedupe, called, id) end
  return id
end

local plain = { 'content', '', 'options', '' }

-- A plain message has its content and `options`. Any other has its packed fields and its `PublishExtras`, whose times
-- count from `waited_ms` ago. With `has_new_id` its id is random, so no other message has it. Returns its answer.
function Publishing.store(body, options, extras, waited_ms, has_new_id)
  local answer
  if extras then
    answer = store_with_extras(body, extras, waited_ms, has_new_id)
  else
    if is_behind == nil then promote_first() end
    plain[2], plain[4] = body, options
    answer = refusal_of() or append(plain)
  end
  -- The next message may go by the same name.
  if evicts_itself or extras and (extras.id and not has_new_id or extras.dedupe or extras.debounce) then Writes.commit() end
  if evicts_itself then
    evicts_itself = false
    if not pcall(evict_oldest) then Writes.discard() end
  end
  return answer
end

-- Calls `publish(at)` for up to `count` messages, until it returns nil. Returns `Flushed`, with the answers of those
-- whose writes are committed, and whether one has met a bound.
function Publishing.each(count, publish)
  local answers, stored_count = {}, 0
  local function store(first, last)
    for at = first, last do
      if #answers < at - 1 or overflowed > 0 and not Budget.is_left() then break end
      answers[at] = publish(at)
      if not Writes.has_any() then stored_count = #answers end
    end
    Writes.commit()
    stored_count = #answers
  end
  store(1, math.min(count, 1))
  -- What is stored is reported. A message that fails comes first the next time, and fails then.
  if not pcall(store, 2, count) then Writes.discard() end
  for at = #answers, stored_count + 1, -1 do answers[at] = nil end
  return (was_full or overflowed > 0) and { answers, overflowed, stored_settings or '' } or { answers }, was_full
end
