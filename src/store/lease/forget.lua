-- Removes a consumer that is gone, unless it has active entries, which XGROUP DELCONSUMER would drop.
--   name      an attachment
--   token     of its heartbeat, unless it is a foreign consumer
--   as_seen   the heartbeat, if it must not have changed
--   has_twin  a live process has the same name, so only the heartbeat goes

if request.as_seen and call('HGET', keys.leases, request.token) ~= request.as_seen then return 0 end
local name, streams = attachments[request.name], {}
for _, stream in ipairs(request.has_twin and {} or { keys.stream, keys.turns }) do
  if Streams.consumer_group(stream).exists then
    if call('XPENDING', stream, GROUP, '-', '+', 1, name)[1] then return 0 end
    streams[#streams + 1] = stream
  end
end
for _, stream in ipairs(streams) do call('XGROUP', 'DELCONSUMER', stream, GROUP, name) end
if request.token then
  call('HDEL', keys.leases, request.token)
  call('HDEL', keys.active_notes, request.token)
end
return 1
