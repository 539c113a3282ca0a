-- Stores a flush for which `publish.lua` would do no more than this: plain messages, room for all, no settings, no
-- state, and the receipt of an earlier flush, which shows that one can be written and will expire. It has no library
-- and no named fields, which halves Redis's time for a lone publish.
--   ARGV  the receipt's token, sequence and life, maxLen, the format, and then each message's content and options
-- Returns what `publish.lua` would, or nothing. Then it has written nothing, and the flush is that script's.

local call, try, stream = redis.call, redis.pcall, keys.stream

local stored = call('MGET', keys.settings, keys.state, keys.format)
if stored[1] or stored[2] or stored[3] and string.match(stored[3], '^%d+') ~= ARGV[5] then return nil end
local earlier = string.match(call('HGET', keys.receipts, ARGV[1]) or '', '^%d+ (%d+)')
if not earlier or tonumber(earlier) >= tonumber(ARGV[2]) then return nil end
if call('XLEN', stream) + (#ARGV - 5) / 2 > tonumber(ARGV[4]) then return nil end

local words = { '0' }
for at = 6, #ARGV, 2 do
  local id = try('XADD', stream, '*', 'content', ARGV[at], 'options', ARGV[at + 1])
  if type(id) ~= 'string' then break end
  words[at / 2 - 1] = id
end
if not words[2] then return nil end
local reply = table.concat(words, ' ')
-- What is stored is reported, even if the user has just lost the right to this.
try('HSET', keys.receipts, ARGV[1], string.match(words[2], '^%d+') + ARGV[3] .. ' ' .. ARGV[2] .. ' ' .. reply)
return reply
