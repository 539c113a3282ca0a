-- Publishes children, as far as the channel has room. A family's receipt, `<round> <number>`, tells up to which child
-- that is done. It stays until the family closes, and from then on has the greatest number.
--   valid_until  the request comes from a relay that has stood still, if it is later than this
--   life_ms      of a receipt
--   families     each with id, round, link and children. A child has its number, body (an attachment), options, group,
--                priority and delay_ms.
-- Returns for each family that it got to how many of its children the channel has now.

if Clock.now() > request.valid_until then return cmsgpack.pack({}) end

-- A child that failed in an earlier round keeps its steps: it is replayed, unless somebody has done that already.
local function run_again(id, family, child)
  if call('HGET', keys.steps, Errands.of_child(id)) then return true end
  Expiries.forget_outcomes_of(id)
  Writes.commit()
  local message = Find.by_message_id({ text = id })
  if not (message and message.record.parent) then return false end
  message.record.parent.round = family.round
  if message.state == 'dead' then Moves.replay(message, child.options) else Messages.save(message) end
  Budget.spend_entries(2)
  Budget.spend(message.fields)
  return true
end

local function publish(family, child)
  local id = family.id .. ':' .. child.number
  if family.round > 0 and run_again(id, family, child) then return true end
  local priority = child.priority and child.priority + 0
  local line = Lines.name(child.group, priority or 0)
  if Room.take(line, child.delay_ms) then return false end
  local due = child.delay_ms and Ids.new_due_in(child.delay_ms)
  local message = Messages.new(due or Ids.new_place(), attachments[child.body], line, priority)
  message.record.name, message.record.parent = id, { link = family.link, index = child.number, round = family.round }
  if due then Moves.delay(message, due) else Moves.enqueue(message, message.key) end
  Budget.spend_entries(2)
  return true
end

local function offer(family)
  local round, last = match(Receipts.read(family.id) or '', '^(%d+) (%d+)$')
  round, last = tonumber(round or family.round), tonumber(last or 0)
  if round > family.round then return #family.children end
  local count, before = 0, round == family.round and last or 0
  last = before
  for at, child in ipairs(family.children) do
    if child.number > last then
      if not (Budget.is_left() and publish(family, child)) then break end
      last = child.number
      -- A replay commits, and no child may be there without its receipt.
      if family.round > 0 then Receipts.store(family.id, family.round .. ' ' .. last, request.life_ms) end
    end
    count = at
  end
  if last > before then Receipts.store(family.id, family.round .. ' ' .. last, request.life_ms) end
  return count
end

local counts = {}
for at, family in ipairs(request.families) do
  if not Budget.is_left() then break end
  counts[at] = offer(family)
end
Writes.commit()
return cmsgpack.pack(counts)
