-- Reads entries and consumer groups. `fields` is always a list of names and values, as Redis gives it.

local function value_of(fields, name)
  for i = #fields - 1, 1, -2 do
    if fields[i] == name then return fields[i + 1] end
  end
end

local function size_of(fields)
  local size = 0
  for i = 2, #fields, 2 do size = size + #fields[i] end
  return size
end

-- The message's earlier deliveries that ended in a crash.
local function crashes_of(fields)
  return tonumber(value_of(fields, 'crashes') or 0) or 0
end

-- The fields with `changes` (name, value, name, value) applied. The value false removes a field.
local function changed(fields, changes)
  local result, placed = {}, {}
  local function put(name, value)
    if value then
      result[#result + 1] = name
      result[#result + 1] = value
    end
  end
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    for j = 1, #changes, 2 do
      if changes[j] == name then value, placed[j] = changes[j + 1], true end
    end
    put(name, value)
  end
  for j = 1, #changes, 2 do
    if not placed[j] then put(changes[j], changes[j + 1]) end
  end
  return result
end

local function entry_fields(stream, id)
  local entry = call('XRANGE', stream, id, id)[1]
  return entry and entry[2]
end

local function parts_of(id)
  return match(id, '^(%d+)-(%d+)$')
end

-- The entry after an id. Entries are read one at a time, since any of them may be large.
local function entry_after(stream, id)
  local ms, sequence = parts_of(id)
  -- Redis 5.0 has no exclusive ranges, and Lua counts exactly only up to 15 digits.
  if #sequence < 15 then return call('XRANGE', stream, ms .. '-' .. (sequence + 1), '+', 'COUNT', '1')[1] end
  local entries = call('XRANGE', stream, id, '+', 'COUNT', '2')
  return entries[entries[1] and entries[1][1] == id and 2 or 1]
end

local function entries_after(stream, id)
  return function()
    local entry = entry_after(stream, id)
    if not entry then return nil end
    id = entry[1]
    return id, entry[2]
  end
end

local function is_before(id, other)
  local ms, sequence = parts_of(id)
  local other_ms, other_sequence = parts_of(other)
  if ms == other_ms then return tonumber(sequence) < tonumber(other_sequence) end
  return tonumber(ms) < tonumber(other_ms)
end

local function consumer_group(stream)
  if call('EXISTS', stream) == 1 then
    for _, group in ipairs(call('XINFO', 'GROUPS', stream)) do
      if value_of(group, 'name') == GROUP then
        return { exists = true, last_read = value_of(group, 'last-delivered-id'), held = value_of(group, 'pending') }
      end
    end
  end
  return { exists = false, last_read = NO_ID, held = 0 }
end

local function create_group(stream)
  -- The deletion comes first, which lets the rest through at maxmemory.
  call('XDEL', stream, NO_ID)
  if not consumer_group(stream).exists then call('XGROUP', 'CREATE', stream, GROUP, '0', 'MKSTREAM') end
end

local function pending_rows(stream, first, last, count)
  local rows = redis.pcall('XPENDING', stream, GROUP, first, last, count)
  -- With no consumer group nothing is held. Any other fault is the caller's to hear.
  if rows.err and not string.find(rows.err, 'NOGROUP') then call('XPENDING', stream, GROUP, first, last, count) end
  return rows
end

local function delivery_from(row)
  return row and { id = row[1], consumer = row[2], idle_ms = row[3], count = row[4] }
end

local function delivery_of(stream, id)
  return delivery_from(pending_rows(stream, id, id, '1')[1])
end

-- The fence. A name proves nothing, since two processes may share one, so the delivery count must match too.
local function held_by(stream, id, consumer, count)
  local delivery = delivery_of(stream, id)
  return delivery and delivery.consumer == consumer and delivery.count == count and delivery
end

-- Whether some consumer's record of its lease passes the test.
local function has_lease_record(test)
  local records = call('HGETALL', keys.leases)
  for at = 2, #records, 2 do
    if test(decoded(records[at])) then return true end
  end
end

-- A script stops when its budget is spent and reports how far it got, so it never holds Redis long.
local entries_left, bytes_left = MAX_ENTRIES, MAX_BYTES

local function spend(fields)
  entries_left, bytes_left = entries_left - 1, bytes_left - (fields and size_of(fields) or 0)
end

local function has_budget()
  return entries_left > 0 and bytes_left > 0
end
