-- Writes the successes of plain messages. It touches only the stream, so it works while the slot migrates.
--   ids

call('XACK', keys.stream, GROUP, unpack(request.ids))
return call('XDEL', keys.stream, unpack(request.ids))
