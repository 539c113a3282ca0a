-- Looks names up in the list of one state. It writes nothing.
--   state  'active', 'delayed', 'parked' or 'dead'
--   names  each as `Find.by_message_id` takes it
-- Returns a `Found` for each name that it got to.

local list, found = request.state, {}

local function ids_of(name)
  local ids, letter = {}, list == 'dead' and 'a' or 'c'
  local function add(message)
    if message and message.state == list and Messages.message_id(message) == name.text then
      ids[#ids + 1] = message.id
    end
    Budget.spend_bytes(Fields.size(message and message.fields or {}))
  end
  add(name.is_entry_id and Find.by_generated_id(name.text))
  for _, suffix in ipairs(Names.suffixes('i', name.text, '8')) do
    if sub(suffix, 1, 1) == letter and #ids < 2 then add(Find.by_key(sub(suffix, 2))) end
  end
  return ids
end

for at, name in ipairs(request.names) do
  if not Budget.is_left() then break end
  local message = name.is_entry_id and Find.in_list(list, name.text)
  found[at] = { is_id = message and true, ids = ids_of(name) }
  Budget.spend(message and message.fields)
end
return cmsgpack.pack(found)
