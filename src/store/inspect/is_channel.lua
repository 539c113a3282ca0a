-- Tells a channel from another application's stream: it has our consumer group, or an entry in our format.

if consumer_group(keys.stream).exists then return 1 end
local _, fields = entries_after(keys.stream, '0-0')()
return fields and value_of(fields, 'content') and value_of(fields, 'options') and 1 or 0
