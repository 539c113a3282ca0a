-- Tells a channel from another application's stream: it has our group, or an entry in our format.
-- KEYS  the stream

local _, _, has_group = group_state(KEYS[1])
local _, fields = entries_after(KEYS[1], '0-0')()
return (has_group or fields and value_of(fields, 'content') and value_of(fields, 'options')) and 1 or 0
