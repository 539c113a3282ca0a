-- Where messages stand. It writes nothing.
--   names     each as `find` takes it
--   place     their texts are ids in this place
--   is_whole  with all that is stored of each
--   now       by Redis's clock, if the caller knows it yet
-- Returns for each name that it got to a `Standing`, or nothing.

local STATES = { waiting = 'waiting', active = 'active', delayed = 'delayed', dead = 'dead' }

local function whole(message, fields)
  local delivery = message.place == 'active' and delivery_for(message)
  return {
    id = message.id,
    message_id = message_id_of(message),
    content = value_of(fields, 'content'),
    reason = message.place == 'dead' and (value_of(fields, 'reason') or 'failed') or nil,
    consumer = delivery and delivery.consumer or nil,
    deliveries = delivery and delivery.count + crashes_of(fields) or nil,
  }
end

local function describe(message)
  local record, fields = message.record, fields_of(message) or {}
  bytes_left = bytes_left - size_of(fields)
  return cmsgpack.pack({
    state = STATES[message.place],
    key = message.key,
    published = record.published,
    ended = record.dead and time_of(record.dead),
    attempts = record.attempts,
    progress = record.progress,
    due = record.due and time_of(record.due),
    options = value_of(fields, 'options'),
    is_kept = value_of(fields, 'keep') ~= nil,
    error = record.dead and value_of(fields, 'error'),
    put_off = value_of(fields, 'putOff'),
    group = value_of(fields, 'queueGroup'),
    priority = value_of(fields, 'queuePriority'),
    whole = request.is_whole and whole(message, fields) or nil,
  })
end

local function standing_of(name)
  local place, message, outcome = request.place, nil, nil
  if not place then
    message, outcome = find(name, request.now)
  elseif place == 'waiting' or place == 'active' then
    -- One that waited may be held by now.
    message = message_at('waiting', name.text) or message_at('active', name.text) or #name.text == ID_LENGTH and message_by_id(name.text)
  else
    message = message_at(place, name.text)
  end
  return message and describe(message) or outcome or false
end

local standings = {}
for at, name in ipairs(request.names) do
  if not has_budget() then break end
  standings[at] = standing_of(name)
  bytes_left = bytes_left - #(standings[at] or '')
end
return standings
