-- Checks on children that are long awaited, or closes their families.
--   life_ms   how long a closed family's receipt stays, to turn away a relay that has stood still
--   families  each with way ('check' or 'close'), id, round, is_publish and the numbers of children. A close cancels them.
-- Returns `Looked`.

local GREATEST = 1e9

local looked = { families = {} }

-- Returns how the child has failed, unless its parent can still expect to hear of it.
local function check(id, round)
  local message = Find.by_message_id({ text = id })
  Budget.spend(message and message.fields)
  if message and message.state ~= 'dead' then return nil end
  if call('HGET', keys.steps, Errands.of_child(id)) or call('HGET', keys.steps, Errands.of_child(id, round)) then
    looked.has_errands = true
    return nil
  end
  return Errands.failure(round, message and Fields.get(message.fields, 'error') or 'Redis has lost it, or its result')
end

local function cancel(id)
  local message = Find.by_message_id({ text = id })
  if message and message.state ~= 'dead' then Parking.cancel(message) end
  Budget.spend(message and message.fields)
end

local function close(family)
  local text = Receipts.read(family.id)
  if family.is_publish then
    -- It is a flush's receipt. Where there is none, this one says that the flush had nothing to store.
    text = text or '1 ' .. cmsgpack.pack({ { false } })
  elseif tonumber(match(text or '', '^%d+') or 0) > family.round then
    return
  else
    text = family.round .. ' ' .. GREATEST
  end
  Receipts.store(family.id, text, request.life_ms)
end

for at, family in ipairs(request.families) do
  if not Budget.is_left() then break end
  local answer = { count = 0, ends = {} }
  if family.way == 'close' then close(family) end
  for _, number in ipairs(family.numbers) do
    local id = family.id .. ':' .. number
    local ending = family.way == 'check' and check(id, family.round)
    if family.way == 'close' then cancel(id) end
    if ending then answer.ends[#answer.ends + 1] = { number, ending } end
    answer.count = answer.count + 1
    if not Budget.is_left() then break end
  end
  looked.families[at] = answer
end
Writes.commit()
Expiries.sweep(#looked.families + 1)
Writes.commit()
looked.has_errands = looked.has_errands or Errands.has_new()
return cmsgpack.pack(looked)
