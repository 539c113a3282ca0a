-- Ends leases of turns that have run out, unless somebody has renewed them meanwhile. Their messages go back to their
-- places. A suspect, which is a message that has crashed before, stays until some consumer can start it alone.
--   consumer       who asks
--   entries        the leases, each with id, owner (an attachment), count (its deliveries) and min_idle_ms
--   suspects       the least and the most deliveries that make a suspect
--   takes_suspect  this consumer can start one
-- Returns a `Recovery`, and the ticket and body of the suspect that it takes.

local recovered, ticket, body = { results = {}, count = 0 }, nil, nil

local function take_over(message)
  Messages.change_fields(message, Messages.after_crash(message))
  Moves.store_body(message)
  recovered.lease = Leases.create(request.consumer, { message.key })
  local id = Ids.in_turn(recovered.lease, 0)
  Writes.add('HSET', keys.active, message.key, Messages.active_value(id, message.turn, message.record.line))
  ticket, body = Lines.ticket(message.key, message.record), cmsgpack.pack(message.fields)
end

-- Under a rate, rest, pause or hold, a suspect goes back to its place like any other message. So does one of a batch,
-- whose group would lose its order.
local function may_start_at_once(message)
  local line = message.record.line
  if state.rest or settings.limit or Limits.of(Lines.CHANNEL).rate or Limits.of(line).rate then return false end
  local is_next = not Lines.is_group(line)
    or Lines.count(line, 'r', 's') <= Limits.of(line).concurrency and Lines.count(line, 'w', 'w' .. Messages.place(message)) == 0
  return is_next and Lines.count(line, 'h', 'r') + Lines.count(line, 's', 't') == 0
end

local function recover(lease)
  local result = Streams.fields_at(keys.turns, lease) and 'ended' or 'deleted'
  for _, message in ipairs(Find.under_lease(lease)) do
    local deliveries = Fields.crashes(Messages.fields(message) or {}) + 2
    local is_suspect = message.fields and deliveries >= request.suspects[1] and deliveries <= request.suspects[2]
    if not is_suspect or Messages.is_cancelled(message.id) or not may_start_at_once(message) then
      Moves.release(message, Messages.after_crash(message))
      recovered.count = recovered.count + 1
    elseif request.takes_suspect and not ticket then
      take_over(message)
    else
      result = 'suspects'
    end
    Budget.spend(message.fields)
  end
  if result ~= 'suspects' then Leases.drop(lease) end
  return result
end

for at, entry in ipairs(request.entries) do
  if not Budget.is_left() then break end
  local delivery = Streams.delivery_to(keys.turns, entry.id, attachments[entry.owner], entry.count)
  local is_expired = delivery and delivery.idle_ms >= entry.min_idle_ms
  recovered.results[at] = is_expired and recover(entry.id) or 'not_expired'
  Budget.spend()
end
Writes.commit()
return { cmsgpack.pack(recovered), ticket, body }
