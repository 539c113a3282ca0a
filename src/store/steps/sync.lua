-- Stores the steps of running messages, and reads what their consumer does not know yet.
--   consumer           who has them
--   ids, keys, counts  of each message's delivery
--   span               if given, the first and last of those ids that are the stream's, and how many rows to read there
--   syncs              by the same indexes: what its record had in the latest answer
--   fields             by the same indexes: how many fields of `steps` to set. Each is two attachments, in order.
--   details            by the same indexes, for those that need their record: a `SyncDetails`
-- Returns the time, or 0 without any details, and for each message false if it is not ours, true, or what `Synced` has.

local ids, consumer, all_details = request.ids, request.consumer, request.details
local answers, counts, at_attachment = {}, {}, 1

if request.span then
  local rows = redis.pcall('XPENDING', keys.stream, GROUP, request.span[1], request.span[2], request.span[3], consumer)
  for _, row in ipairs(rows) do counts[row[1]] = row[4] end
end

local function is_ours(at)
  local id, count = ids[at], request.counts[at]
  if counts[id] then return counts[id] == count end
  if not Ids.is_in_turn(id) then return Streams.delivery_to(keys.stream, id, consumer, count) and true or false end
  return sub(call('HGET', keys.active, request.keys[at]) or '', 1, Ids.IN_TURN_LENGTH) == id
end

-- After a failover a message can still be ours, without the writes that its attempt builds on.
local function is_intact(at)
  if request.syncs[at] == 0 then return true end
  local record = Find.record(request.keys[at])
  return (record and record.steps and record.steps.syncs or 0) >= request.syncs[at]
end

local function message_of(at, details)
  local id, key = ids[at], request.keys[at]
  if details.opens and not (details.is_plain or Ids.is_in_turn(id)) then
    return Find.delivered_to(consumer, { id = id, key = key, count = request.counts[at] })
  end
  local record = Find.record(key) or details.opens and { entry = details.is_plain and id or nil }
  return record and (details.opens or record.steps) and { key = key, record = record, state = 'active', id = id }
end

-- A request that the network delivers late must not put a step back to what it was. So unless all its steps are done, it
-- has a receipt.
local has_run = receipt and tonumber(Receipts.read(receipt.token) or 0) >= receipt.sequence
if receipt and not has_run then Receipts.store(receipt.token, receipt.sequence, receipt.life_ms) end

for at = 1, #ids do
  local after = at_attachment + 2 * request.fields[at]
  answers[at] = is_ours(at) and is_intact(at)
  if answers[at] and all_details[at] then answers[at] = message_of(at, all_details[at]) or false end
  for field = at_attachment, answers[at] and not has_run and after - 1 or 0, 2 do
    Writes.add('HSET', keys.steps, attachments[field], attachments[field + 1])
  end
  at_attachment = after
end
if not next(all_details) then
  Writes.commit()
  return cmsgpack.pack({ 0, answers })
end

-- Each order may come twice.
local function obey(message, stem, order)
  local name, steps = Steps.family(stem, order.family), message.record.steps
  local family = Families.read(name) or { key = message.key, restarts = steps.restarts or 0, state = 'staging' }
  family.total = family.total or order.total or 0
  if order.start and family.state == 'staging' then
    for field, value in pairs(order.start) do family[field] = value end
    Families.open(family, 0)
  elseif order.round and family.round and family.round < order.round then
    Families.open(family, order.round)
  elseif order.cancels then
    Families.cancel(family)
  end
  local news = Families.save(name, family, true)
  if news then Parking.tell(message, { news }) end
  -- The next order may be about the same family.
  Writes.commit()
end

local function change(message, details)
  local steps = message.record.steps or {}
  local stem = Steps.stem(message.key, steps)
  message.record.steps, steps.syncs = steps, (steps.syncs or 0) + 1
  steps.is_open, steps.count, steps.first = true, math.max(steps.count or 0, details.count), details.first or steps.first
  for _, taken in ipairs(details.taken or {}) do
    local field = stem .. 'n' .. taken.number
    if taken.bytes and call('HGET', keys.steps, field) then
      steps.unread, steps.unread_bytes = (steps.unread or 1) - 1, (steps.unread_bytes or 0) - taken.bytes
    end
    Writes.add('HDEL', keys.steps, field)
  end
  -- An order commits, and no field may be there without the record that leads to it.
  for _, order in ipairs(details.orders or {}) do steps.families = math.max(steps.families or 0, order.family) end
  Messages.save(message)
  for _, order in ipairs(details.orders or {}) do obey(message, stem, order) end
end

local fields_left = 4 * MAX_ENTRIES

-- Reads the ranges as far as the budget goes, and gives back the rest. Each is a field's start, and two numbers.
local function read(stem, ranges)
  local found, left = {}, {}
  for _, range in ipairs(ranges) do
    local start, number, last = range[1], range[2], range[3]
    while number <= last and fields_left > 0 and Budget.is_left() do
      local value = call('HGET', keys.steps, stem .. start .. number)
      if value then found[#found + 1] = { start, number, value } end
      Budget.spend_bytes(#(value or ''))
      number, fields_left = number + 1, fields_left - 1
    end
    if number <= last then left[#left + 1] = { start, number, last } end
  end
  return found, left
end

local messages, counts_before = {}, {}
for at, details in pairs(all_details) do
  local message = answers[at]
  if message and details.opens and not Steps.are_open(message.record) and Messages.is_cancelled(message.id) then
    answers[at] = { is_cancelled = true }
  elseif message then
    messages[at], counts_before[at] = message, message.record.steps and message.record.steps.count or 0
    change(message, details)
  end
end
Writes.commit()

for at, message in pairs(messages) do
  local details, steps = all_details[at], message.record.steps
  local ranges, answer = details.ranges or {}, { news = steps.news, syncs = steps.syncs }
  if details.opens then
    ranges[1] = { 's', 1, counts_before[at] }
    answer.key, answer.link = message.key, message.record.parent and message.record.parent.link
    answer.restarts, answer.round, answer.parks, answer.families = steps.restarts, steps.round, steps.parks, steps.families
    answer.count = steps.count
  end
  if steps.news then ranges[#ranges + 1] = { 'n', math.max(details.seen + 1, steps.first or 0), steps.news } end
  answer.found, answer.left = read(Steps.stem(message.key, steps), ranges)
  answers[at] = answer
end
return cmsgpack.pack({ Clock.now(), answers })
