-- What a message is. `Find` looks messages up, and `Moves` changes their state.
--
-- Each message has a key, which is new for each publish. It is stored in one of three ways:
--   plain  only an entry in the stream, whose id is its key
--   bare   only its packed fields in the hash `bodies`, and its ticket in a line; its place there is its key
--   with a record in the hash `records`, which a plain or bare one gets as soon as there is more to store
--
-- A record has, as far as they apply:
--   entry, dead           the id of its entry in the stream or the dead letters; with neither, its fields are in `bodies`
--   line, priority, size  for one in a line
--   place                 in that line, unless that is its key
--   due                   its id in `due`, while it is delayed
--   parked, waits         its id in `parked` and what it waits for, while it is parked
--   steps                 see `steps.lua`
--   parent                for a child: its `Link`, its index in its family, and that family's round
--   name                  its messageId, unless that is its key
--   published, died       times; the first only if it is not that of the key
--   attempts, progress    what has become of it so far
--   holds                 it is a dead letter that holds its group
--   is_refused            it is a dead letter that has come straight from the inbox
--   debounce, latest      its debounce key, and the end of its maxWait
--   is_started            it is debounced and active, and its consumer has been allowed to start it
--   after, is_overdue     the key of the debounced message that it must not overlap; it waits only for that one
--   rests                 while it is delayed: the line that it has asked to rest
--   is_awaited            while it is delayed: it has kept its place, so its line waits for it
--
-- In a script, a `message` is a table with:
--   key, record  the record is made up if none is stored
--   state        'waiting', 'active', 'delayed', 'parked' or 'dead'; nil if it is new, or its entry has gone
--   id           its id in that state, as lists show it
--   turn         the id of its turn, if it is active in one
--   has_body     its fields are in `bodies`. Read them with `Messages.fields`.

local MAX_ATTEMPTS = 10

-- One that is not stored yet. `body` has its fields, packed.
function Messages.new(key, body, line, priority)
  local record = { line = line, priority = priority }
  if Ids.time(key) ~= Clock.now() then record.published = Clock.now() end
  return { key = key, record = record, body = body, has_left = true }
end

function Messages.message_id(message)
  return message.record.name or message.key
end

-- Nil if they were deleted by hand.
function Messages.fields(message)
  if not message.fields and (message.has_body or message.body) then
    local body = message.body or call('HGET', keys.bodies, message.key)
    -- A damaged body gives no content, so the message ends as a malformed dead letter.
    message.fields = body and unpacked(body)
    if body and not message.fields[2] then message.fields = { 'packedFields', body } end
    local record = message.record
    -- A bare message's record is made up from its body.
    if body and message.has_body and record and not record.size then
      local line, priority = Lines.for_fields(message.fields)
      record.line, record.priority, record.size = record.line or line, priority, #body
    end
  end
  return message.fields or nil
end

-- Returns the key of an entry's message, and its messageId if that differs. `Message::from_fields` is the other side.
function Messages.identify(id, fields)
  local message_id = Fields.get(fields, 'messageId') or ''
  if message_id == '' then return id end
  if Ids.is_key(message_id) then return message_id end
  local key = Fields.get(fields, 'queueKey') or id
  return key, message_id ~= key and message_id or nil
end

-- Its place in its line, if it has one.
function Messages.place(message)
  return message.record.line and not message.record.entry and (message.record.place or message.key) or nil
end

function Messages.set_place(message, place)
  message.record.place = place ~= message.key and place or nil
end

-- The hash `active` has, by key, each message that is active in a turn: its id, its turn's id, and its line.
-- The padding takes the value past 64 bytes, below which Redis would store the hash as a list and search it slowly.
function Messages.active_value(id, turn, line)
  return id .. turn .. '      ' .. line
end

Messages.LINE_IN_ACTIVE = 2 * Ids.IN_TURN_LENGTH + 7

-- The message for a record whose fields are in `bodies`. `active` is its value in that hash, if it has one.
function Messages.with_body(key, record, active)
  if record.due then return { key = key, record = record, has_body = true, state = 'delayed', id = record.due } end
  if record.parked then return { key = key, record = record, has_body = true, state = 'parked', id = record.parked } end
  if not active then
    local message = { key = key, record = record, has_body = true, id = record.place or key }
    message.state = (record.size or Messages.fields(message)) and 'waiting' or nil
    return message
  end
  local id, turn = sub(active, 1, Ids.IN_TURN_LENGTH), sub(active, Ids.IN_TURN_LENGTH + 1, 2 * Ids.IN_TURN_LENGTH)
  record.line = sub(active, Messages.LINE_IN_ACTIVE)
  return { key = key, record = record, has_body = true, state = 'active', id = id, turn = turn }
end

-- Which consumer has an active message, and on which delivery.
function Messages.delivery(message)
  local stream, id = keys.stream, message.id
  if message.turn then stream, id = keys.turns, Ids.lease_of(id) end
  return Streams.delivery(stream, id) or { consumer = '', idle_ms = 0, count = 1 }
end

-- Whether somebody has asked to cancel the active message with this id.
function Messages.is_cancelled(id)
  return type(redis.pcall('HGET', keys.cancelled, id)) == 'string'
end

function Messages.save(message)
  Writes.add('HSET', keys.records, message.key, cmsgpack.pack(message.record))
end

-- The change is stored with the message's next move.
function Messages.change_fields(message, changes)
  message.fields, message.body = Fields.with_changes(Messages.fields(message) or {}, changes), nil
  message.is_changed = true
end

-- The change to its fields that counts one more crash.
function Messages.after_crash(message)
  return { 'crashes', Fields.crashes(Messages.fields(message) or {}) + 1 .. '' }
end

function Messages.add_attempt(record, attempt)
  record.attempts = record.attempts or {}
  table.insert(record.attempts, attempt)
  if #record.attempts > MAX_ATTEMPTS then table.remove(record.attempts, 1) end
end

-- For a retry or a replay, which run again the steps whose failures are not final.
function Messages.begin_round(record)
  if record.steps then record.steps.round = (record.steps.round or 0) + 1 end
end

-- From now on, no publish replaces a debounced message.
function Messages.allow_start(key, record)
  if not (record and record.debounce) then return end
  record.is_started = true
  Messages.save({ key = key, record = record })
end
