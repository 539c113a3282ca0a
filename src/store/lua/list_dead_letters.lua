-- See listing.lua.
-- KEYS  the dead letters

for id, fields in entries_after(KEYS[1], after ~= '' and after or '0-0') do
  if not add_dead_letter(id, fields) then break end
end
return rows
