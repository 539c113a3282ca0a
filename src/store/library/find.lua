-- Looks up messages, in the form that `messages.lua` describes. It writes nothing. A `list` is a message's state.

local last_read

-- The state of an entry of the stream, or nil if it has ended. `exists` alone does not tell: the original adapter
-- acknowledges an entry before it deletes it, and may trim one that is active.
function Find.state_in_stream(id, exists)
  last_read = last_read or Streams.consumer_group(keys.stream).last_read
  if Ids.is_before(last_read, id) then return exists and 'waiting' or nil end
  return Streams.delivery(keys.stream, id) and 'active' or nil
end

function Find.record(key)
  local stored = call('HGET', keys.records, key)
  return stored and unpacked(stored)
end

-- It has no state if its entry has gone, as when the original adapter has run it.
function Find.by_record(key, record)
  if record.dead then
    local fields = Streams.fields_at(keys.dead_letters, record.dead)
    return { key = key, record = record, state = fields and 'dead', id = Ids.shown_dead(record.dead), fields = fields }
  elseif record.entry then
    local fields = Streams.fields_at(keys.stream, record.entry)
    local id = record.entry
    return { key = key, record = record, state = Find.state_in_stream(id, fields), id = id, fields = fields }
  end
  return Messages.with_body(key, record, not (record.due or record.parked) and call('HGET', keys.active, key))
end

function Find.by_key(key)
  local record = Find.record(key) or #key == Ids.LENGTH and {}
  local message = record and Find.by_record(key, record)
  return message and message.state and message or nil
end

-- The message of an entry in the stream or the dead letters. `id` is as Redis has it.
function Find.by_entry(list, id, fields)
  local shown, where = list == 'dead' and Ids.shown_dead(id) or id, list == 'dead' and 'dead' or 'entry'
  local key, name = Messages.identify(shown, fields)
  local record = Find.record(key)
  local may_be_elsewhere = record and record[where] ~= id or not record and #key == Ids.LENGTH
  -- Another producer has copied the fields of a message that is still there, so the copy gets a key of its own.
  if may_be_elsewhere and Find.by_key(key) then key, name, record = shown, name or key, nil end
  record = record or { name = name, died = list == 'dead' and Ids.time(id) or nil }
  if record[where] ~= id then
    record.entry, record.dead = nil, nil
    record[where], record.line, record.priority = id, Lines.for_fields(fields)
  end
  return { key = key, record = record, state = list, id = shown, fields = fields }
end

-- The message that has this id in the list of a state.
function Find.in_list(list, id)
  local message
  if list == 'dead' then
    local stored = Ids.stored_dead(id)
    local fields = Streams.fields_at(keys.dead_letters, stored)
    message = fields and Find.by_entry('dead', stored, fields)
  elseif Ids.is_in_turn(id) then
    local lease, index = Ids.lease_of(id)
    local fields = list == 'active' and Streams.fields_at(keys.turns, lease)
    local key = fields and unpacked(fields[2])[index + 1]
    message = key and Find.by_key(key)
  elseif #id == Ids.LENGTH and list ~= 'active' then
    local set = list == 'delayed' and keys.due or list == 'parked' and keys.parked or keys.waiting
    local item = call('ZRANGEBYLEX', set, '[' .. id, '(' .. id .. '~', 'LIMIT', '0', '1')[1]
    message = item and Find.by_key(Ids.key_in(item))
  end
  if not message and (list == 'waiting' or list == 'active') then
    local fields = Streams.fields_at(keys.stream, id)
    message = Find.state_in_stream(id, fields) == list and Find.by_entry(list, id, fields or {})
  end
  return message and message.state == list and message.id == id and message or nil
end

-- A plain message, or one whose messageId is its key.
function Find.by_generated_id(id)
  local record = Find.record(id)
  local message = not record and #id == Ids.LENGTH and Find.by_key(id)
  if message then return message end
  message = Find.by_record(id, record or { entry = id })
  if not record and message.fields and Messages.identify(id, message.fields) ~= id then return nil end
  return message.state and message or nil
end

-- Returns the message if it has not ended; or else nil and its kept outcome, packed; or else its latest dead letter.
-- `name` has text, and is_entry_id if the text has the form of one. Given the `time`, it passes over expired outcomes.
function Find.by_message_id(name, time)
  local message = name.is_entry_id and Find.by_generated_id(name.text)
  if message then return message end
  local outcome = name.is_entry_id and call('HGET', keys.outcomes, name.text)
  if outcome then return nil, outcome end
  for _, suffix in ipairs(Names.suffixes('i', name.text, '8')) do
    outcome = sub(suffix, 1, 1) == 'b' and call('HGET', keys.outcomes, sub(suffix, 2))
    if outcome and not (time and (unpacked(outcome).expires or 0) <= time) then return nil, outcome end
    message = Find.by_key(sub(suffix, 2))
    if message then return message end
  end
end

function Find.is_id_in_use(id)
  local message = Find.by_message_id({ text = id })
  return message and message.state ~= 'dead'
end

-- The message of a `delivery` (id, key and count), unless it has been taken from the consumer since.
function Find.delivered_to(consumer, delivery)
  if Ids.is_in_turn(delivery.id) then
    local record = Find.record(delivery.key) or {}
    local message = Messages.with_body(delivery.key, record, call('HGET', keys.active, delivery.key))
    return message.state == 'active' and message.id == delivery.id and message or nil
  end
  if not Streams.delivery_to(keys.stream, delivery.id, consumer, delivery.count) then return nil end
  local fields = Streams.fields_at(keys.stream, delivery.id)
  if fields then return Find.by_entry('active', delivery.id, fields) end
  local record = Find.record(delivery.key) or { entry = delivery.id }
  return { key = delivery.key, record = record, state = 'active', id = delivery.id }
end

-- The keys of the messages that are active under a lease of turns, and their values in `active`.
function Find.keys_under_lease(lease)
  local fields, active_keys, actives = Streams.fields_at(keys.turns, lease), {}, {}
  local all = fields and unpacked(fields[2]) or {}
  for at, active in ipairs(all[1] and call('HMGET', keys.active, unpack(all)) or {}) do
    if active and sub(active, 1, Ids.IN_TURN_LENGTH) == Ids.in_turn(lease, at - 1) then
      active_keys[#active_keys + 1], actives[#actives + 1] = all[at], active
    end
  end
  return active_keys, actives
end

function Find.under_lease(lease)
  local messages, actives = Find.keys_under_lease(lease)
  local records = messages[1] and call('HMGET', keys.records, unpack(messages))
  for at, key in ipairs(messages) do messages[at] = Messages.with_body(key, unpacked(records[at] or ''), actives[at]) end
  return messages
end
