-- Stands before the scripts that move held messages, which all take:
-- KEYS     the stream first; last, in reverse order, a receipt for each message that comes with its content
-- ARGV     the consumer, a bound; then for each message its entry id, delivery count, message id, crashes,
--          options ('' to keep them), content ('' unless the entry was trimmed) and two values for `store`
-- Returns, for each message that it got to: 1 moved, 0 not held any more, 2 trimmed (send the content).

local RECEIPT_LIFE_MS = 86400000

local function move_each(store)
  local stream, results, bytes, receipts = KEYS[1], {}, 0, 0
  allow_at_maxmemory(stream)
  for at = 3, #ARGV, 8 do
    local id, count, message_id, crashes, options, content, first, second = unpack(ARGV, at, at + 7)
    local fields, result, receipt = nil, 0, nil
    if content ~= '' then
      -- Redis 7 forgets who held a trimmed entry, so only a receipt can tell that this move was sent before.
      receipt, receipts = KEYS[#KEYS - receipts], receipts + 1
      fields = redis.call('EXISTS', receipt) == 0 and { 'content', content }
    elseif held_by(stream, id, ARGV[1], count) then
      fields, result = fields_of(stream, id), 2
    end
    if fields then
      if options ~= '' then fields = changed(fields, { 'options', options }) end
      store(fields, id, message_id, crashes ~= '0' and crashes, first, second)
      if receipt then redis.call('SET', receipt, 1, 'PX', RECEIPT_LIFE_MS) end
      remove(stream, id)
      result, bytes = 1, bytes + size_of(fields)
    end
    results[#results + 1] = result
    if bytes > BYTE_BUDGET then break end
  end
  return results
end
