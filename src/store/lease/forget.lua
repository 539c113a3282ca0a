-- Removes a consumer that is gone, unless it holds entries: XGROUP DELCONSUMER would drop them.
--   name      an attachment
--   token     of its lease record, unless it is foreign
--   as_seen   the record, if it must not have changed
--   has_twin  a live process has the same name, so only the record goes

if request.as_seen and call('HGET', keys.leases, request.token) ~= request.as_seen then return 0 end
local name, streams = attachments[request.name], {}
for _, stream in ipairs(request.has_twin and {} or { keys.stream, keys.turns }) do
  if consumer_group(stream).exists then
    if call('XPENDING', stream, GROUP, '-', '+', 1, name)[1] then return 0 end
    streams[#streams + 1] = stream
  end
end
for _, stream in ipairs(streams) do call('XGROUP', 'DELCONSUMER', stream, GROUP, name) end
if request.token then
  call('HDEL', keys.leases, request.token)
  call('HDEL', keys.held_since, request.token)
end
return 1
