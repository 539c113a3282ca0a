-- Brings news to a message, and wakes it if it is parked. Only its consumer acts on the news, so this is harmless at
-- any time: a parking that has not seen all news does not take place. `News` in Rust is the other side.

local function awaits(waits, news)
  if not news.event or waits.has_more then return true end
  for _, wait in ipairs(waits.first or {}) do
    if wait.event == news.event then return true end
  end
end

-- Takes a list. The message may move, so commit before telling it more.
function Parking.tell(message, all_news)
  local record, wakes = message.record, false
  record.steps = record.steps or {}
  for _, news in ipairs(all_news) do
    Steps.add_news(message, news)
    wakes = wakes or message.state == 'parked' and awaits(record.waits or {}, news)
  end
  if wakes then Moves.wake(message) else Messages.save(message) end
end

-- For a message that has not ended. Returns 'removed' or 'signalled'. An active one without steps only gets a note in
-- `cancelled`, since its consumer alone knows whether it has started, and then this returns nothing.
function Parking.cancel(message)
  local steps = message.record.steps
  if Steps.are_open(message.record) then
    if steps.is_cancelled then return 'signalled' end
    steps.is_cancelled = true
    Parking.tell(message, { { is_cancel = true } })
    return 'signalled'
  elseif message.state ~= 'active' then
    Moves.cancel(message)
    return 'removed'
  end
  if call('HSET', keys.cancelled, message.id, '1') == 1 then Notify.consumers('cancel') end
end

local function first_time()
  return Ids.time(call('ZRANGE', keys.parked, '0', '0')[1] or '')
end

-- Wakes a batch of those whose time has come. Returns the time of the first that is left.
function Parking.wake_due()
  local first = first_time()
  if not first or first > Clock.now() then return first end
  for _, item in ipairs(call('ZRANGE', keys.parked, '0', MAX_ENTRIES / 2 - 1 .. '')) do
    if Ids.time(item) > Clock.now() or not Budget.is_left() then break end
    local message = Find.by_key(Ids.key_in(item))
    if message and message.state == 'parked' and message.id == sub(item, 1, Ids.LENGTH) then
      Moves.wake(message)
    else
      Writes.add('ZREM', keys.parked, item)
    end
    Budget.spend()
  end
  Writes.commit()
  return first_time()
end
