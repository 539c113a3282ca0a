-- Stands before every script. Redis undoes nothing when a script fails halfway, so each one writes the new
-- place of a message before it deletes the old one.

local GROUP = 'DIGIFORCE_APP'
-- A script stops after this many bytes of messages and reports how far it got, so it never holds Redis long.
local BYTE_BUDGET = 1048576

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

local function append(stream, fields)
  -- Lua's unpack fails on thousands of values, which a foreign entry may have.
  if #fields > 3000 then
    local kept = { 'packedFields', cmsgpack.pack(fields) }
    for _, name in ipairs({ 'content', 'options', 'messageId', 'reason', 'error' }) do
      kept = changed(kept, { name, value_of(fields, name) or false })
    end
    fields = kept
  end
  return redis.call('XADD', stream, '*', unpack(fields))
end

local function append_dead(dead_letters, fields, message_id, reason, error_text)
  local count = #fields
  fields[count + 1], fields[count + 2] = 'messageId', message_id
  fields[count + 3], fields[count + 4] = 'reason', reason
  fields[count + 5], fields[count + 6] = 'error', error_text
  append(dead_letters, fields)
end

local function fields_of(stream, id)
  local entry = redis.call('XRANGE', stream, id, id)[1]
  return entry and entry[2]
end

-- Iterates over the entries after an id, taking large ones one at a time.
local function entries_after(stream, after)
  local page, at, count = {}, 1, 1
  return function()
    if not page[at] then
      page = redis.call('XRANGE', stream, after, '+', 'COUNT', count + 1)
      at = page[1] and page[1][1] == after and 2 or 1
      if not page[at] then return nil end
      count = size_of(page[at][2]) < 16384 and 32 or 1
    end
    after, at = page[at][1], at + 1
    return after, page[at - 1][2]
  end
end

-- The id of the last entry that the group has read, and how many entries it holds.
local function group_state(stream)
  if redis.call('EXISTS', stream) == 1 then
    for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
      if value_of(group, 'name') == GROUP then
        return value_of(group, 'last-delivered-id'), value_of(group, 'pending'), true
      end
    end
  end
  return '0-0', 0, false
end

-- The fence. A name proves nothing, since two processes may share one, so the delivery count must match too.
local function held_by(stream, id, name, count)
  local pending = redis.call('XPENDING', stream, GROUP, id, id, 1)[1]
  return pending and pending[2] == name and pending[4] == tonumber(count) and pending
end

local function remove(stream, id)
  redis.call('XACK', stream, GROUP, id)
  redis.call('XDEL', stream, id)
end

-- At maxmemory Redis lets a script add data only after it has made a write that adds none.
local function allow_at_maxmemory(stream)
  redis.call('XDEL', stream, '0-0')
end

-- Tells subscribers to look at a channel now. They also poll, so a refusal does no harm.
local function notify(what, stream)
  redis.pcall('PUBLISH', 'digiforce-queue', what .. ' ' .. stream)
end

-- Returns whether the message is now the first one due.
local function schedule(delayed, delayed_messages, id, due, fields)
  redis.call('HSET', delayed_messages, id, cmsgpack.pack(fields))
  redis.call('ZADD', delayed, due, id)
  return redis.call('ZRANK', delayed, id) == 0
end
