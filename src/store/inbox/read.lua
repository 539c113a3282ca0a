-- The first entries of the inbox, without their content. It writes nothing.
-- Returns an `InboxEntry` for each.

local entries = {}
for id, fields in Streams.entries_after(keys.inbox, NO_ID) do
  local entry = { id = id, content_size = #(Fields.get(fields, 'content') or ''), options = Fields.get(fields, 'options') }
  for at = 1, #fields, 2 do
    if fields[at] ~= 'content' and fields[at] ~= 'options' then entry.other_field = sub(fields[at], 1, 100) end
  end
  entries[#entries + 1] = entry
  Budget.spend(fields)
  if not Budget.is_left() then break end
end
return cmsgpack.pack(entries)
