-- Settles held messages that have not succeeded.
--   way       'tail', 'backoff', 'dead_letter' or 'end'
--   consumer  who holds them
--   answer_life_ms
--   messages  each with id, key and count (its deliveries), and as far as it has them:
--             changes (to its fields), attempt, progress, wait_ms, is_release and rests ('group' or 'channel');
--             reason and error, for a dead letter; outcome, and the answer to its cancel, for one that ends;
--             is_trimmed, and then content (an attachment) and its other fields
-- Returns evicted, and results for the messages that it got to: 'done', 'not_ours', 'cancelled' (end it instead),
-- or 'trimmed' (send the content).

local RECEIPT_LIFE_MS = 86400000

local way, results, evicted = request.way, {}, 0

local function go_on(message, move)
  local line = message.record.line
  local resting = move.rests == 'channel' and CHANNEL or move.rests and line and is_group(line) and line or nil
  -- A group of one at a time waits for its message. In any other line, one that must wait steps aside.
  local stays = line and (move.is_release and way == 'tail' or limits_of(line).concurrency == 1 or resting and is_group(line))
  local place = stays and place_of(message) or nil
  if way == 'tail' then return enqueue(message, place) end
  delay(message, due_in(move.wait_ms), place, resting)
  if resting then
    rest(resting, steady() + 1 + move.wait_ms)
    commit()
  end
end

-- Redis 7 forgets who held a trimmed entry, so only a receipt can tell that its move was sent before.
local function from_copy(move)
  if remembered(move.id) then return nil end
  local fields = move.content and { 'content', attachments[move.content], unpack(move.fields) } or {}
  return message_in_entry('active', move.id, fields)
end

local function settle(move)
  if way ~= 'end' and is_cancelled(move.id) then return 'cancelled' end
  local message
  if move.is_trimmed then message = from_copy(move) else message = message_held_by(request.consumer, move) end
  if not message then return 'not_ours' end
  if way == 'end' or message.has_body and not fields_of(message) then
    finish(message, move.outcome)
    if move.answer then remember('cancel ' .. move.id, move.answer, request.answer_life_ms) end
    return 'done'
  end
  if not fields_of(message) then return 'trimmed' end
  if move.attempt then add_attempt(message.record, move.attempt) end
  message.record.progress = move.progress or message.record.progress
  change_fields(message, move.changes)
  if way == 'dead_letter' then evicted = evicted + bury(message, move.reason, move.error) else go_on(message, move) end
  if move.is_trimmed then remember(move.id, '', RECEIPT_LIFE_MS) end
  spend(message.fields)
  return 'done'
end

for at, move in ipairs(request.messages) do
  if not has_budget() then break end
  results[at] = settle(move)
end
commit()
return cmsgpack.pack({ results = results, evicted = evicted })
