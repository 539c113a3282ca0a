-- Stores rows of an outbox, if its fence has not moved, and adds them to the fence. So a request that is sent again is
-- turned away. The receipt has the fence's token and its next round.
-- It takes the fields and attachments of `publish/publish.lua`, and:
--   outbox  the fence's epoch and its previous round, and by the same indexes the rows, each as `<number>:<token>`,
--           and their lanes. A refusal holds for the rest of its lane.
-- Returns `Flushed`.

local outbox, duplicates, refusals = request.outbox, request.duplicates or {}, {}

local epoch, round, rows = Fences.read(receipt.token)
if epoch ~= outbox.epoch or round ~= outbox.previous then return redis.error_reply('FENCED moved') end

local function is_refusal(answer)
  return type(answer) == 'table' and answer.full
end

local function publish(at)
  if attachments[at] == '' then return false end
  local lane, extras = outbox.lanes[at], request.extras[at]
  local has_new_id = extras and extras.id == match(outbox.rows[at], ':(.*)')
  local answer = refusals[lane] or duplicates[at] and { duplicate = duplicates[at] }
    or Publishing.store(attachments[at], request.options[at], extras, request.waited_ms[at], has_new_id)
  if is_refusal(answer) then refusals[lane] = answer end
  return answer
end

-- At maxmemory this refuses the rows.
Clock.now()
Writes.check('HSET', keys.receipts)
Writes.check('ZADD', keys.expiries)
local flushed, stored = Publishing.each(#request.options, publish), { rows }
for at, answer in ipairs(flushed[1]) do
  if answer and not is_refusal(answer) then stored[#stored + 1] = outbox.rows[at] end
end
Fences.write(receipt.token, epoch, receipt.sequence, table.concat(stored, ' '))
return cmsgpack.pack(flushed)
