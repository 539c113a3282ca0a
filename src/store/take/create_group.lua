-- Creates the consumer group, and the stream if there is none.

create_group(keys.stream)
return 1
