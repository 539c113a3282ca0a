-- A quicker `publish.lua` for the commonest flush: only plain messages, room for all, and a channel with no settings and
-- no state. The publisher must have an earlier receipt, which shows that one can be written and will expire.
-- It uses no library function and no named fields, which halves Redis's time for a lone publish.
--   ARGV  the receipt's token, sequence and life, maxLen, the format, and then each message's content and options
-- Returns what `publish.lua` would. If it returns nothing, it has written nothing, and the flush goes to that script.

local try, stream = redis.pcall, keys.stream

local stored = call('MGET', keys.settings, keys.state, keys.format)
if stored[1] or stored[2] or stored[3] and match(stored[3], '^%d+') ~= ARGV[5] then return nil end
local earlier = match(call('HGET', keys.receipts, ARGV[1]) or '', '^%d+ (%d+)')
if not earlier or tonumber(earlier) >= tonumber(ARGV[2]) then return nil end
if call('XLEN', stream) + (#ARGV - 5) / 2 > tonumber(ARGV[4]) then return nil end

local ids = {}
for at = 6, #ARGV, 2 do
  local id = try('XADD', stream, '*', 'content', ARGV[at], 'options', ARGV[at + 1])
  if type(id) ~= 'string' then break end
  ids[at / 2 - 2] = id
end
if not ids[1] then return nil end
local reply = cmsgpack.pack({ ids })
-- What is stored is reported, even if the user has just lost the right to write the receipt.
try('HSET', keys.receipts, ARGV[1], match(ids[1], '^%d+') + ARGV[3] .. ' ' .. ARGV[2] .. ' ' .. reply)
return reply
