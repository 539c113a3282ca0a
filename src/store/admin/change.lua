-- An operator's change to some messages of one place.
--   action   'delete', 'run' (delayed messages), 'replay' (dead letters) or 'requeue' (held messages)
--   place, ids
--   options  by the same places, for replayed messages whose options change
-- Returns seen, moved and id_in_use.

-- So many times, a requeued message passes its holder by for another consumer.
local TIMES_AVOIDED = 300

local progress, actions = { seen = 0, moved = 0, id_in_use = 0 }, { run = fall_due }

function actions.delete(message)
  finish(message)
end

function actions.requeue(message)
  local delivery = delivery_for(message)
  local crashes = crashes_of(fields_of(message) or {}) + delivery.count - 1
  if not (message.fields and message.fields[1]) then
    finish(message)
    return false
  end
  release(message, { 'crashes', crashes > 0 and crashes .. '', 'queueAvoid', TIMES_AVOIDED .. ' ' .. delivery.consumer })
end

function actions.replay(message, at)
  local record = message.record
  -- Its group waits for it, and so may the message that has its id now.
  if record.name and not record.holds and is_id_in_use(record.name) then
    progress.id_in_use = progress.id_in_use + 1
    return false
  end
  if record.name then forget_outcomes_of(record.name) end
  change_fields(message, { 'messageId', false, 'queueKey', false, 'reason', false, 'error', false, 'crashes', false, 'waitedAs', false })
  if record.name then change_fields(message, { 'messageId', record.name }) end
  if request.options[at] then change_fields(message, { 'options', request.options[at] }) end
  record.progress = nil
  enqueue(message, record.holds and place_of(message) or nil)
  -- The next letter may have the same name.
  if record.name then commit() end
end

return once(function()
  for at, id in ipairs(request.ids) do
    if not has_budget() then break end
    local message = message_at(request.place, id)
    if message and actions[request.action](message, at) ~= false then
      progress.moved = progress.moved + 1
    end
    progress.seen = at
    spend(message and message.fields)
  end
  if request.place == 'dead' then notify('dead') end
  return cmsgpack.pack(progress)
end)
