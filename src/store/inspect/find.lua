-- Looks names up in one place. It writes nothing.
--   place  'active', 'delayed' or 'dead'
--   names  each as `find` takes it
-- Returns for the names that it got to: is_id, and up to two ids of the messages that have it as their messageId.

local place, found = request.place, {}

local function ids_of(name)
  local ids, stage = {}, place == 'dead' and 'a' or 'c'
  local function add(message)
    if message and message.place == place and message_id_of(message) == name.text then ids[#ids + 1] = message.id end
    bytes_left = bytes_left - size_of(message and message.fields or {})
  end
  add(name.is_entry_id and message_by_id(name.text))
  for _, ending in ipairs(named('i', name.text, '8')) do
    if sub(ending, 1, 1) == stage and #ids < 2 then add(message_by_key(sub(ending, 2))) end
  end
  return ids
end

for at, name in ipairs(request.names) do
  if not has_budget() then break end
  local message = name.is_entry_id and message_at(place, name.text)
  found[at] = { is_id = message and true, ids = ids_of(name) }
  spend(message and message.fields)
end
return cmsgpack.pack(found)
