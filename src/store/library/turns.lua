-- What holds messages and lets them go. A turn gives a consumer the next few messages of a line. Only one of them is
-- held at a time, and the others keep their places until its success is written.

local function new_lease(consumer, message_keys)
  -- Fails if the lease could not be taken.
  call('XCLAIM', keys.turns, GROUP, consumer, '0', NO_ID, 'JUSTID')
  local lease = call('XADD', keys.turns, '*', 'keys', cmsgpack.pack(message_keys))
  call('XCLAIM', keys.turns, GROUP, consumer, '0', lease, 'RETRYCOUNT', '1', 'FORCE', 'JUSTID')
  return lease
end

local function drop_lease(lease)
  write('XACK', keys.turns, lease)
  write('XDEL', keys.turns, lease)
end

-- Returns the key, and the member of `waiting`.
local function key_at(spot)
  local place = sub(spot, 1, ID_LENGTH)
  if string.byte(spot, -1) == 32 then return place, place end
  local key = match(spot, '^%S+ %d+ (.*)')
  return key, place .. key
end

local function key_in_line(line, member)
  return (key_at(sub(member, #line + 2)))
end

local function hold(line, spot, id, turn)
  local key, item = key_at(spot)
  write('ZREM', keys.lines, line .. 'w' .. spot)
  write('ZREM', keys.waiting, item)
  write('HSET', keys.active, key, active_of(id, turn, line))
end

-- From now on, no publish replaces a debounced message.
local function allow_start(key, record)
  if not (record and record.debounce) then return end
  record.is_started = true
  save({ key = key, record = record })
end

local function is_cancelled(id)
  return type(redis.pcall('HGET', keys.cancelled, id)) == 'string'
end

-- Takes a message from its holder. It keeps its place in a line.
local function release(message, changes)
  if is_cancelled(message.id) then return cancel(message) end
  if not fields_of(message) then return finish(message) end
  if changes then change_fields(message, changes) end
  enqueue(message, place_of(message))
end

local function after_crash(message)
  return { 'crashes', crashes_of(fields_of(message) or {}) + 1 .. '' }
end
