-- Brings news to one message: a notification, or what its handler did after it had been parked.
--   name        as `Find.by_message_id` takes it, for a notification; or else
--   key         of the message
--   news        a `News`
--   seen_key    a notification with a key that the message has had is dropped
--   max_unread  the most notifications, and bytes of them, that the message may have
-- Returns 'stored', 'unknown', 'too_many' or 'too_large'.

local news = request.news

local function count_notification(message)
  local steps = message.record.steps or {}
  local stem, bytes = Steps.stem(message.key, steps), (steps.unread_bytes or 0) + #(news.value or '')
  if request.seen_key and call('HGET', keys.steps, stem .. 'K' .. request.seen_key) then return 'stored' end
  if (steps.unread or 0) >= request.max_unread[1] then return 'too_many' end
  if bytes > request.max_unread[2] then return 'too_large' end
  message.record.steps, steps.unread, steps.unread_bytes = steps, (steps.unread or 0) + 1, bytes
  if not request.seen_key then return nil end
  steps.seen_keys = (steps.seen_keys or 0) + 1
  Writes.add('HSET', keys.steps, stem .. 'k' .. steps.seen_keys, request.seen_key)
  Writes.add('HSET', keys.steps, stem .. 'K' .. request.seen_key, '1')
end

return Receipts.once(function()
  local message
  if request.name then message = Find.by_message_id(request.name, Clock.now()) else message = Find.by_key(request.key) end
  if not message or message.state == 'dead' then return 'unknown' end
  local answer = news.event and count_notification(message)
  if not answer then Parking.tell(message, { news }) end
  return answer or 'stored'
end)
