-- Tells a channel from another application's stream: it has our consumer group, or an entry in our format.

if Streams.consumer_group(keys.stream).exists then return 1 end
local _, fields = Streams.entries_after(keys.stream, '0-0')()
return fields and Fields.get(fields, 'content') and Fields.get(fields, 'options') and 1 or 0
