-- Lists the messages in one place, in the order of their ids. It writes nothing.
--   place          'waiting', 'active', 'delayed' or 'dead'
--   limit          at most so many
--   ids            of these dead letters; or else
--   after          this id
--   content_bytes  where content is cut; without it, only the ids are wanted
-- Returns for each message its `Row` and its content.

local place, after, rows = request.place, request.after or NO_ID, {}

-- Never within a character: UTF-8 goes on with bytes from 128 to 191.
local function cut(content)
  local length = request.content_bytes
  local shortest = math.max(length - 3, 0)
  while length > shortest and math.floor(string.byte(content, length + 1) / 64) == 2 do length = length - 1 end
  return sub(content, 1, length)
end

-- Returns whether there is room for another row.
local function add(message)
  local fields = request.content_bytes and fields_of(message) or message.fields or {}
  local row, content = place == 'active' and delivery_for(message) or {}, false
  row.id, row.size, row.place = message.id, size_of(fields), place == 'waiting' and value_of(fields, 'waitedAs') or nil
  if request.content_bytes then
    content = value_of(fields, 'content') or false
    local key, name = identify(message.id, fields)
    row.message_id, row.options = name or message.key or key, value_of(fields, 'options')
    row.group, row.priority = value_of(fields, 'queueGroup'), value_of(fields, 'queuePriority')
    row.is_cut = content and #content > request.content_bytes
    row.deliveries, row.since = row.count and row.count + crashes_of(fields), time_of(message.turn and place_of(message) or message.id)
    if place == 'dead' then row.reason, row.error = value_of(fields, 'reason') or 'failed', value_of(fields, 'error') end
  end
  rows[#rows + 1] = { cmsgpack.pack(row), row.is_cut and cut(content) or content }
  spend(fields)
  return #rows < request.limit and has_budget()
end

-- Each source is a function that gives its next message.
local function in_stream(stream, from, show)
  local entries = entries_after(stream, from)
  return function()
    local id, fields = entries()
    return id and { id = show and show(id) or id, fields = fields }
  end
end

local function in_pages(read, make)
  local page, at = read(), 0
  return function()
    at = at + 1
    return page[at] and make(page[at])
  end
end

local function in_set(set)
  local ms, sequence = parts_of(after)
  local from = sprintf('(%13s-%12s~', ms, #sequence > 12 and LAST_COUNT or sequence)
  return in_pages(function() return call('ZRANGEBYLEX', set, from, '+', 'LIMIT', '0', request.limit .. '') end, function(item)
    return { id = sub(item, 1, ID_LENGTH), key = key_in(item), has_body = true }
  end)
end

local function held_in_stream()
  local function read()
    local page = pending_rows(keys.stream, after, '+', request.limit + 1 .. '')
    if page[1] and page[1][1] == after then table.remove(page, 1) end
    return page
  end
  return in_pages(read, function(row) return { id = row[1], fields = entry_fields(keys.stream, row[1]) } end)
end

local function held_in_turns()
  local leases = pending_rows(keys.turns, is_turn_id(after) and lease_of(after) or time_of(after) .. '', '+', request.limit + 64 .. '')
  local messages, lease_at, at = {}, 0, 0
  return function()
    repeat
      at = at + 1
      while not messages[at] and leases[lease_at + 1] do
        lease_at, at = lease_at + 1, 1
        messages, entries_left = messages_under(leases[lease_at][1]), entries_left - 1
      end
    until not messages[at] or is_before(after, messages[at].id)
    return messages[at]
  end
end

local function add_all(source, other)
  local message, next_of_other = source(), other and other()
  while message or next_of_other do
    if not message or next_of_other and is_before(next_of_other.id, message.id) then
      source, other, message, next_of_other = other, source, next_of_other, message
    end
    if not add(message) then break end
    message = source()
  end
end

if request.ids then
  for _, id in ipairs(request.ids) do
    local message = message_at('dead', id)
    if message and not add(message) then break end
  end
elseif place == 'dead' then
  add_all(in_stream(keys.dead_letters, stored_id(after), shown_id))
elseif place == 'delayed' then
  add_all(in_set(keys.due))
elseif place == 'waiting' then
  local read = consumer_group(keys.stream).last_read
  add_all(in_stream(keys.stream, is_before(read, after) and after or read), state.uses_turns and in_set(keys.waiting))
else
  add_all(held_in_stream(), state.uses_turns and held_in_turns())
end
return rows
