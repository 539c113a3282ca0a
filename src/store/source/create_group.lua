-- Creates the consumer group, and the stream if there is none.

Streams.create_group(keys.stream)
return 1
