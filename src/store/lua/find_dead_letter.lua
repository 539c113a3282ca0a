-- See listing.lua; the one row is the dead letter with the given id.
-- KEYS  the dead letters

local fields = fields_of(KEYS[1], after)
if fields then add_dead_letter(after, fields) end
return rows
