-- Settles held messages that have not succeeded: a retry, a release or a dead letter.
--   way       'tail', 'backoff' or 'dead_letter'
--   consumer  who holds them
--   messages  each with id, count (its deliveries) and what `enter` needs for that way; crashes; put_off and
--             misfit_since; is_release; rests ('group' or 'channel'), if that rests until it is due; options and
--             progress, if they change; and for an entry that was trimmed, content (an attachment), fields and
--             receipt (a key)
-- Returns evicted, and results for the messages that it got to: 'done', 'not_held', 'cancelled' (end it instead),
-- or 'trimmed' (send the content).

local RECEIPT_LIFE_MS = 86400000

local way, results = way_in(request.way, #request.messages, 'held'), {}

-- A group of one at a time waits for its message. In any other line, one that must wait steps aside.
local function placed(message, fields, line)
  if way.place == 'dead' then return keeping_place(message.id, fields) end
  local stays = message.is_release and way.place == 'waiting'
    or limits_of(line).concurrency == 1
    or message.rests and group_of(line)
  if not stays then return without_place(fields) end
  return keeping_place(message.id, fields, way.place == 'delayed' and message.due)
end

local function rest(name, due)
  become_ruled()
  if due > tonumber(call('ZSCORE', keys.rests, name) or 0) then call('ZADD', keys.rests, due, name) end
end

local has_cancelled, followed = call('EXISTS', keys.cancelled) == 1, {}
for at, message in ipairs(request.messages) do
  if not has_budget() then break end
  local fields, result = nil, 'not_held'
  if has_cancelled and is_cancelled(message.id) then
    result = 'cancelled'
  elseif message.receipt then
    -- Redis 7 forgets who held a trimmed entry, so only a receipt can tell that this move was sent before.
    call('SET', message.receipt, 1, 'PX', RECEIPT_LIFE_MS, 'XX')
    fields = call('EXISTS', message.receipt) == 0 and { 'content', attachments[message.content], unpack(message.fields) }
  elseif held_by(message.id, request.consumer, message.count) then
    fields, result = fields_in('held', message.id), 'trimmed'
  end
  if fields then
    if message.options then fields = changed(fields, { 'options', message.options }) end
    if way.place ~= 'dead' then
      fields = changed(fields, { 'crashes', message.crashes > 0 and tostring(message.crashes) })
    end
    fields = changed(fields, { 'putOff', message.put_off or false, 'misfitSince', message.misfit_since or false })
    if message.progress then fields = changed(fields, { 'progress', message.progress }) end
    if way.place == 'dead' and value_of(fields, 'keep') then followed[#followed + 1] = message.message_id end
    local line = line_of(fields)
    if line then fields = placed(message, fields, line) end
    if message.rests == 'channel' then
      rest('', message.due)
    elseif message.rests and line and group_of(line) then
      rest(line, message.due)
    end
    enter(way, fields, message)
    if message.receipt then call('SET', message.receipt, 1, 'PX', RECEIPT_LIFE_MS) end
    leave('held', { message.id }, { message.message_id }, { line })
    spend(fields)
    result = 'done'
  end
  results[at] = result
end
notify_followers(followed)
return cmsgpack.pack({ results = results, evicted = way.evicted })
