-- A quicker `sync.lua` for steps that are done, which is most. It reads neither a record nor the pending list.
--   attachments  each message's fence, as `library/steps.lua` has it; and then each step's field and value
--   syncs        for each message, what its fence must say
-- Returns 1. If it returns 0, it has written nothing, and the steps go to that script.

local count = #request.syncs
local fences = call('HMGET', keys.steps, unpack(attachments, 1, count))
for at, syncs in ipairs(request.syncs) do
  if tonumber(fences[at]) ~= syncs then return 0 end
end
-- Deleting nothing comes first, which lets the rest through at maxmemory.
call('HDEL', keys.steps, '')
call('HSET', keys.steps, unpack(attachments, count + 1, #attachments - 1))
return 1
