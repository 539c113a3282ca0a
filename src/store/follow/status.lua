-- Where messages stand. It writes nothing.
--   names     each with text (a messageId), is_entry_id and outcome_key
--   place     the texts are ids in this place
--   is_whole  with all that is stored of each
-- Returns for each name that it got to a `Standing`, or nothing.

local STATES = { waiting = 'waiting', held = 'active', delayed = 'delayed', dead = 'dead' }

local function whole(place, id, fields)
  local delivery = place == 'held' and delivery_of(id)
  return {
    id = id,
    message_id = message_id_of(id, fields),
    content = value_of(fields, 'content'),
    reason = place == 'dead' and (value_of(fields, 'reason') or 'failed') or nil,
    consumer = delivery and delivery.consumer or nil,
    deliveries = delivery and delivery.count + crashes_of(fields) or nil,
  }
end

local function describe(place, id, fields)
  bytes_left = bytes_left - size_of(fields)
  local progress = place == 'held' and redis.pcall('HGET', keys.progress, id)
  return cmsgpack.pack({
    state = STATES[place],
    options = value_of(fields, 'options'),
    is_kept = value_of(fields, 'keep') ~= nil,
    progress = type(progress) == 'string' and progress or value_of(fields, 'progress'),
    error = place == 'dead' and value_of(fields, 'error') or nil,
    due = place == 'delayed' and due_of(id) or place == 'waiting' and tonumber(value_of(fields, 'queueNotBefore') or '') or nil,
    put_off = value_of(fields, 'putOff'),
    group = value_of(fields, 'queueGroup'),
    priority = value_of(fields, 'queuePriority'),
    whole = request.is_whole and whole(place, id, fields) or nil,
  })
end

local function standing_in(place, id)
  local fields = fields_in(place, id)
  -- One that waited may be held by now, and a held entry may have been trimmed.
  if place == 'waiting' or place == 'held' then
    place = delivery_of(id) and 'held' or 'waiting'
    fields = fields or place == 'held' and {}
  end
  return fields and describe(place, id, fields) or false
end

local function standing_of(name)
  if request.place then return standing_in(request.place, name.text) end
  local place, id, fields = locate(name)
  if place then return describe(place, id, fields) end
  local kept = call('GET', name.outcome_key)
  if kept then return kept end
  id, fields = look_up('dead', name)
  return id and describe('dead', id, fields) or false
end

local standings = {}
for at, name in ipairs(request.names) do
  if not has_budget() then break end
  standings[at] = standing_of(name)
  bytes_left = bytes_left - #(standings[at] or '')
end
return standings
