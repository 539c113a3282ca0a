-- Finds messages. Each has a key, which is new for each publish. A plain one is only its entry in the stream, whose id
-- is its key. A bare one is only its body, and stands in its line at the place of its key. Any other has a record in
-- `records`:
--   entry, dead            where its fields are, in the stream or among the dead letters; or else in `bodies`
--   line, priority, size   for one that stands in a line
--   place                  in that line, unless that is its key
--   due                    its id in `due`, while it is delayed
--   name                   its messageId, unless that is its key
--   published, died        times; the first only if it is not that of the key
--   attempts, progress     what has become of it so far
--   debounce, latest       its debounce key, and the end of its maxWait
--   is_started             while a debounced one is held: its holder has been allowed to start it
--   after, is_overdue      the key of the debounced message that it must not overlap; it waits only for that one
--   rests, is_awaited      while it is delayed: the line that it has asked to rest; it has kept its place
--
-- A `message` here has key, record, place ('waiting', 'active', 'delayed' or 'dead'), and its id in that place. One
-- that is held in a turn has that `turn`. `fields` may be read later, by `fields_of`.

-- `EntryId` in Rust has these forms too.
local TURN_ID_LENGTH, FIRST_DEAD, FIRST_IN_TURN = 27, 1e9, 1e12

local function is_key(text)
  local sequence = match(text, '^[1-9]%d%d%d%d%d%d%d%d%d%d%d%d%-(%d+)$')
  return sequence and #sequence < 16 and (sequence == '0' or sub(sequence, 1, 1) ~= '0')
end

local function is_turn_id(id)
  return #id == TURN_ID_LENGTH and sub(id, 14, 14) == '-'
end

-- Turns that are given together share a lease, which is an entry of `turns`. It lists their messages, from index 0.
local function turn_id(lease, index)
  local ms, sequence = parts_of(lease)
  return ms .. '-' .. FIRST_IN_TURN + sequence * 1000 + index
end

local function lease_of(id)
  local ms, sequence = parts_of(id)
  return ms .. '-' .. math.floor((sequence - FIRST_IN_TURN) / 1000), sequence % 1000
end

-- Hosted Redis may take no id of our choice. So a dead letter's is shown raised, and can not be taken for a messageId.
local function shown_id(dead_id)
  local ms, sequence = parts_of(dead_id)
  return #sequence < 10 and ms .. '-' .. sequence + FIRST_DEAD or dead_id
end

local function stored_id(shown)
  local ms, sequence = parts_of(shown)
  if #sequence ~= 10 then return shown end
  local first = call('XRANGE', keys.dead_letters, ms, ms, 'COUNT', '1')[1]
  return first and shown_id(first[1]) == first[1] and shown or ms .. '-' .. sequence - FIRST_DEAD
end

local function message_id_of(message)
  return message.record.name or message.key
end

-- Nil if it was deleted by hand.
local function fields_of(message)
  if not message.fields and (message.has_body or message.body) then
    local body = message.body or call('HGET', keys.bodies, message.key)
    -- A damaged one goes on without content, and so ends as a malformed dead letter.
    message.fields = body and unpacked(body)
    if body and not message.fields[2] then message.fields = { 'packedFields', body } end
    local record = message.record
    -- A bare one's body tells what its record would.
    if body and message.has_body and record and not record.size then
      local line, priority = line_of(message.fields)
      record.line, record.priority, record.size = record.line or line, priority, #body
    end
  end
  return message.fields or nil
end

-- What `active` has for a held message. The gap takes it past 64 bytes, up to which Redis searches a hash in a row.
local function active_of(id, turn, line)
  return id .. turn .. '      ' .. line
end

local LINE_IN_ACTIVE = 2 * TURN_ID_LENGTH + 7

local function with_body(key, record, active)
  if record.due then return { key = key, record = record, has_body = true, place = 'delayed', id = record.due } end
  if not active then
    local message = { key = key, record = record, has_body = true, id = record.place or key }
    message.place = (record.size or fields_of(message)) and 'waiting' or nil
    return message
  end
  local id, turn = sub(active, 1, TURN_ID_LENGTH), sub(active, TURN_ID_LENGTH + 1, 2 * TURN_ID_LENGTH)
  record.line = sub(active, LINE_IN_ACTIVE)
  return { key = key, record = record, has_body = true, place = 'active', id = id, turn = turn }
end

local last_read

-- The original adapter acknowledges first, and deletes later. It may also trim what is held.
local function place_in_stream(id, exists)
  last_read = last_read or consumer_group(keys.stream).last_read
  if is_before(last_read, id) then return exists and 'waiting' or nil end
  return delivery_of(keys.stream, id) and 'active' or nil
end

-- It has no place if its entry has gone, as when the original adapter has run it.
local function message_with(key, record)
  if record.dead then
    local fields = entry_fields(keys.dead_letters, record.dead)
    return { key = key, record = record, place = fields and 'dead', id = shown_id(record.dead), fields = fields }
  elseif record.entry then
    local fields = entry_fields(keys.stream, record.entry)
    return { key = key, record = record, place = place_in_stream(record.entry, fields), id = record.entry, fields = fields }
  end
  return with_body(key, record, not record.due and call('HGET', keys.active, key))
end

-- The key and the name of an entry's message. `Message::from_fields` in Rust is the other side.
local function identify(id, fields)
  local message_id = value_of(fields, 'messageId') or ''
  if message_id == '' then return id end
  if is_key(message_id) then return message_id end
  local key = value_of(fields, 'queueKey') or id
  return key, message_id ~= key and message_id or nil
end

local function record_of(key)
  local stored = call('HGET', keys.records, key)
  return stored and unpacked(stored)
end

local function message_by_key(key)
  local record = record_of(key) or #key == ID_LENGTH and {}
  local message = record and message_with(key, record)
  return message and message.place and message or nil
end

-- `id` is as Redis has it. A message gets its record when something is first to be said of it.
local function message_in_entry(place, id, fields)
  local shown, where = place == 'dead' and shown_id(id) or id, place == 'dead' and 'dead' or 'entry'
  local key, name = identify(shown, fields)
  local record = record_of(key)
  -- Another producer has copied the fields of a message that is still there.
  if (record and record[where] ~= id or not record and #key == ID_LENGTH) and message_by_key(key) then key, name, record = shown, name or key, nil end
  record = record or { name = name, died = place == 'dead' and time_of(id) or nil }
  if record[where] ~= id then
    record.entry, record.dead = nil, nil
    record[where], record.line, record.priority = id, line_of(fields)
  end
  return { key = key, record = record, place = place, id = shown, fields = fields }
end

-- A member of `waiting` or `due` is an id, and then the message's key if that differs.
local function item_of(id, key)
  return id == key and id or id .. key
end

local function key_in(item)
  return #item > ID_LENGTH and sub(item, ID_LENGTH + 1) or item
end

-- The message that has this id in a place.
local function message_at(place, id)
  local message
  if place == 'dead' then
    local stored = stored_id(id)
    local fields = entry_fields(keys.dead_letters, stored)
    message = fields and message_in_entry('dead', stored, fields)
  elseif is_turn_id(id) then
    local lease, index = lease_of(id)
    local fields = place == 'active' and entry_fields(keys.turns, lease)
    local key = fields and unpacked(fields[2])[index + 1]
    message = key and message_by_key(key)
  elseif #id == ID_LENGTH and place ~= 'active' then
    local item = call('ZRANGEBYLEX', place == 'delayed' and keys.due or keys.waiting, '[' .. id, '(' .. id .. '~', 'LIMIT', '0', '1')[1]
    message = item and message_by_key(key_in(item))
  end
  if not message and (place == 'waiting' or place == 'active') then
    local fields = entry_fields(keys.stream, id)
    message = place_in_stream(id, fields) == place and message_in_entry(place, id, fields or {})
  end
  return message and message.place == place and message.id == id and message or nil
end

-- A plain message, or one whose messageId is its key.
local function message_by_id(id)
  local record = record_of(id)
  local message = not record and #id == ID_LENGTH and message_by_key(id)
  if message then return message end
  message = message_with(id, record or { entry = id })
  if not record and message.fields and identify(id, message.fields) ~= id then return nil end
  return message.place and message or nil
end

-- What a messageId means: a message that has not ended, or else a kept outcome as it is stored, or else the latest
-- dead letter. `name` has text, and is_entry_id if that has the form of one. Given the `time`, an outcome that has
-- expired hides no dead letter.
local function find(name, time)
  local message = name.is_entry_id and message_by_id(name.text)
  if message then return message end
  local outcome = name.is_entry_id and call('HGET', keys.outcomes, name.text)
  if outcome then return nil, outcome end
  for _, ending in ipairs(named('i', name.text, '8')) do
    outcome = sub(ending, 1, 1) == 'b' and call('HGET', keys.outcomes, sub(ending, 2))
    if outcome and not (time and (unpacked(outcome).expires or 0) <= time) then return nil, outcome end
    message = message_by_key(sub(ending, 2))
    if message then return message end
  end
end

-- The message of a `delivery` (id, key and count), unless somebody else has it by now.
local function message_held_by(consumer, delivery)
  if is_turn_id(delivery.id) then
    local message = with_body(delivery.key, record_of(delivery.key) or {}, call('HGET', keys.active, delivery.key))
    return message.place == 'active' and message.id == delivery.id and message or nil
  end
  if not held_by(keys.stream, delivery.id, consumer, delivery.count) then return nil end
  local fields = entry_fields(keys.stream, delivery.id)
  if fields then return message_in_entry('active', delivery.id, fields) end
  return { key = delivery.key, record = record_of(delivery.key) or { entry = delivery.id }, place = 'active', id = delivery.id }
end

-- Who holds a message, and on which delivery.
local function delivery_for(message)
  local delivery = message.turn and delivery_of(keys.turns, (lease_of(message.id))) or not message.turn and delivery_of(keys.stream, message.id)
  return delivery or { consumer = '', idle_ms = 0, count = 1 }
end

-- The keys of the messages that are held under a lease of `turns`, and what `active` has for each.
local function keys_under(lease)
  local fields, held, actives = entry_fields(keys.turns, lease), {}, {}
  local all = fields and unpacked(fields[2]) or {}
  for at, active in ipairs(all[1] and call('HMGET', keys.active, unpack(all)) or {}) do
    if active and sub(active, 1, TURN_ID_LENGTH) == turn_id(lease, at - 1) then held[#held + 1], actives[#held + 1] = all[at], active end
  end
  return held, actives
end

local function messages_under(lease)
  local messages, actives = keys_under(lease)
  local records = messages[1] and call('HMGET', keys.records, unpack(messages))
  for at, key in ipairs(messages) do messages[at] = with_body(key, unpacked(records[at] or ''), actives[at]) end
  return messages
end
