-- Stores the steps of running messages, and reads what their consumer does not know yet.
--   consumer           who has them
--   ids, keys, counts  of each message's delivery
--   span               if given, the first and last of those ids that are the stream's, and how many rows to read there
--   fields             by the same indexes: how many fields of `steps` to set. Each is two attachments, in order.
--   details            by the same indexes: a `SyncDetails`
-- Returns the time, and for each message false if it is not ours, or else what `Synced` has. True stands for a message
-- that is opened with nothing to read.

local ids, message_keys, consumer = request.ids, request.keys, request.consumer
local records = call('HMGET', keys.records, unpack(message_keys))
local cancelled = redis.pcall('HMGET', keys.cancelled, unpack(ids))
local counts = {}

if request.span then
  local rows = redis.pcall('XPENDING', keys.stream, GROUP, request.span[1], request.span[2], request.span[3], consumer)
  for _, row in ipairs(rows) do counts[row[1]] = row[4] end
end

local function is_ours(at)
  local id, count = ids[at], request.counts[at]
  if counts[id] then return counts[id] == count end
  if not Ids.is_in_turn(id) then return Streams.delivery_to(keys.stream, id, consumer, count) end
  return sub(call('HGET', keys.active, message_keys[at]) or '', 1, Ids.IN_TURN_LENGTH) == id
end

local function message_of(at, details)
  local id, key = ids[at], message_keys[at]
  if not (details.syncs or details.is_plain or Ids.is_in_turn(id)) then
    return Find.delivered_to(consumer, { id = id, key = key, count = request.counts[at] })
  end
  local record = records[at] and unpacked(records[at]) or { entry = details.is_plain and id or nil }
  -- After a failover a message can still be ours, without the writes that its attempt builds on.
  local is_intact = (record.steps and record.steps.syncs or 0) >= (details.syncs or 0)
  return is_intact and is_ours(at) and { key = key, record = record }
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
  if news then
    Steps.add_news(message, news)
    Messages.save(message)
  end
  -- The next order may be about the same family.
  Writes.commit()
end

local NONE = {}

local function change(message, stem, details)
  local steps = message.record.steps
  steps.is_open, steps.syncs = true, (steps.syncs or 0) + 1
  steps.count, steps.first = math.max(steps.count or 0, details.count), details.first or steps.first
  Writes.add('HSET', keys.steps, stem .. Steps.FENCE, Steps.as_text(steps.syncs))
  for _, taken in ipairs(details.taken or NONE) do
    local field = stem .. 'n' .. taken.number
    if taken.bytes and call('HGET', keys.steps, field) then
      steps.unread, steps.unread_bytes = (steps.unread or 1) - 1, (steps.unread_bytes or 0) - taken.bytes
    end
    Writes.add('HDEL', keys.steps, field)
  end
  -- An order commits, and no field may be there without the record that leads to it.
  for _, order in ipairs(details.orders or NONE) do steps.families = math.max(steps.families or 0, order.family) end
  Messages.save(message)
  for _, order in ipairs(details.orders or NONE) do obey(message, stem, order) end
end

local fields_left = 4 * MAX_ENTRIES

-- Reads the ranges as far as the budget goes, and gives back the rest. Each is a field's start, and two numbers.
local function read(stem, ranges)
  local found, left = {}, {}
  for _, range in ipairs(ranges) do
    local start, number, last = range[1], range[2], range[3]
    while number <= last and fields_left > 0 and Budget.is_left() do
      local value = call('HGET', keys.steps, stem .. start .. Steps.as_text(number))
      if value then found[#found + 1] = { start, number, value } end
      Budget.spend_bytes(#(value or ''))
      number, fields_left = number + 1, fields_left - 1
    end
    if number <= last then left[#left + 1] = { start, number, last } end
  end
  return found, left
end

-- A request that the network delivers late must not put a step back to what it was. So unless all its steps are done, it
-- has a receipt.
local has_run = receipt and tonumber(Receipts.read(receipt.token) or 0) >= receipt.sequence
if receipt and not has_run then Receipts.store(receipt.token, receipt.sequence, receipt.life_ms) end

local answers, to_read, at_attachment = {}, {}, 1
for at, details in ipairs(request.details) do
  local message, after = message_of(at, details), at_attachment + 2 * request.fields[at]
  answers[at] = message and true or false
  if message and cancelled[at] and not Steps.are_open(message.record) then
    answers[at] = { is_cancelled = true }
  elseif message then
    local record = message.record
    if record.steps or record.parent or message.key ~= message_keys[at] then to_read[at] = message end
    record.steps = record.steps or {}
    message.count_before = to_read[at] and (record.steps.count or 0)
    for field = at_attachment, has_run and 0 or after - 1, 2 do
      Writes.add('HSET', keys.steps, attachments[field], attachments[field + 1])
    end
    change(message, Steps.stem(message.key, record.steps), details)
  end
  at_attachment = after
end
Writes.commit()

for at, message in pairs(to_read) do
  local details, steps = request.details[at], message.record.steps
  local ranges, answer = details.ranges or {}, { news = steps.news, syncs = steps.syncs }
  if not details.syncs then
    ranges[1] = { 's', 1, message.count_before }
    answer.key, answer.link = message.key, message.record.parent and message.record.parent.link
    answer.restarts, answer.round, answer.parks, answer.families = steps.restarts, steps.round, steps.parks, steps.families
    answer.count = steps.count
  end
  if steps.news then ranges[#ranges + 1] = { 'n', math.max((details.seen or 0) + 1, steps.first or 0), steps.news } end
  answer.found, answer.left = read(Steps.stem(message.key, steps), ranges)
  answers[at] = answer
end
return cmsgpack.pack({ Clock.now(), answers })
