-- See listing.lua. The list's own value is the due time.
-- KEYS  the due times, the delayed messages

-- When the message to start after has come due, so have all before it.
local start = (after ~= '' and redis.call('ZRANK', KEYS[1], after) or -1) + 1
local page = redis.call('ZRANGE', KEYS[1], start, start + limit - 1, 'WITHSCORES')
for at = 1, #page, 2 do
  local is_whole, fields = pcall(cmsgpack.unpack, redis.call('HGET', KEYS[2], page[at]))
  if not add_row(page[at], is_whole and type(fields) == 'table' and fields or {}, page[at + 1]) then break end
end
return rows
