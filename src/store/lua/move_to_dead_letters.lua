-- See moves.lua; the bound is deadLetterMaxLen, and the message's values are the reason and the error.
-- KEYS  the stream, the dead letters
-- The last result is the number of dead letters that were evicted to make room.

local length, evicted = redis.call('XLEN', KEYS[2]), 0
local results = move_each(function(fields, _, message_id, _, reason, error_text)
  append_dead(KEYS[2], fields, message_id, reason, error_text)
  -- One out for one in: an instance with a lower bound than the others must not wipe out their dead letters.
  if length >= tonumber(ARGV[2]) then
    evicted = evicted + redis.call('XTRIM', KEYS[2], 'MAXLEN', length)
  else
    length = length + 1
  end
end)
results[#results + 1] = evicted
return results
