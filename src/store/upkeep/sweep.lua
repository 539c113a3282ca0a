-- Forgets what has expired, and switches turns off when they are no longer needed. It also checks a few records and
-- lines, and mends what the original adapter or a change by hand has left inconsistent.
--   line       the last line that was checked, as an attachment; false to check none
--   cursor     of the scan of `records`, or with a '+' in front that of `active`; false to check none
--   wakes_all  the groups' limits have changed, so resting lines may be ready sooner
-- Returns the line and the cursor to go on from, each nothing at the end, and 1 if there is more to do at once.

-- So that a channel with few grouped messages does not change back and forth.
local LINGER_MS = 2000

local function has_lease(id)
  return Ids.is_in_turn(id) and Streams.delivery(keys.turns, (Ids.lease_of(id)))
end

local function check_line(line)
  for _, member in ipairs(Lines.members(line, 'h', 's', '16')) do
    local kind, id = Lines.kind_of(line, member), sub(member, #line + 2)
    local letter = kind == 'h' and Find.by_key(id)
    if kind == 'h' and not letter then Writes.add('ZREM', keys.lines, member, Lines.CHANNEL .. id) end
    -- A lost turn is removed only once `check_active` has put its message back.
    local is_parked = sub(member, #line + 1, #line + 2) == Lines.PARKED
    if is_parked and not (Find.record(sub(id, 2)) or {}).parked
      or not is_parked and kind == 'r' and call('EXISTS', keys.active) == 0
    then
      Writes.add('ZREM', keys.lines, member)
    end
    Budget.spend(letter and letter.fields)
  end
  -- Without its record, a delayed message would never leave the head of the line.
  local head = Lines.members(line, 'w', 'x', '1')[1]
  if head and Lines.details_in(line, head) == 'd' and not call('HGET', keys.records, Lines.key_in_member(line, head)) then
    Writes.add('ZREM', keys.lines, head)
  end
  if request.wakes_all then Writes.add('ZREM', keys.resting, line) end
  if request.wakes_all or not call('ZSCORE', keys.resting, line) then Ready.wake(line, true) end
end

-- Returns whether it was wrong.
local function check_record(key, stored)
  local record = unpacked(stored)
  local message = Find.by_record(key, record)
  Budget.spend(message.fields)
  if not message.state or message.has_body and not record.line and not record.due then
    Moves.finish(message)
  elseif message.state == 'delayed' and not call('ZSCORE', keys.due, Ids.with_key(record.due, key)) then
    Moves.finish(message)
  elseif message.state == 'parked' and not call('ZSCORE', keys.parked, Ids.with_key(record.parked, key)) then
    Moves.wake(message)
  else
    return false
  end
  return true
end

local function check_active(key, active)
  local message = not has_lease(sub(active, 1, Ids.IN_TURN_LENGTH)) and Find.by_key(key)
  if message then Moves.release(message, Messages.after_crash(message)) end
  return message and true
end

local has_more = Expiries.sweep(MAX_ENTRIES / 2)
Writes.commit()

-- Returns the next cursor, or false at the end.
local function check_page(hash, cursor, check)
  local page = call('HSCAN', hash, cursor, 'COUNT', '32')
  for at = 1, #page[2], 2 do has_more = check(page[2][at], page[2][at + 1]) or has_more end
  Writes.commit()
  return page[1] ~= '0' and page[1]
end

local cursor = request.cursor
if cursor and sub(cursor, 1, 1) ~= '+' then cursor = check_page(keys.records, cursor, check_record) or '+0' end
if cursor and sub(cursor, 1, 1) == '+' then
  cursor = check_page(keys.active, sub(cursor, 2), check_active)
  cursor = cursor and '+' .. cursor
end

local line = request.line and attachments[request.line]
for _ = 1, request.line ~= false and state.uses_turns and MAX_ENTRIES / 4 or 0 do
  line = Lines.after(line)
  if not line then break end
  check_line(line)
  if not Budget.is_left() then break end
end
Writes.commit()

if math.abs(Clock.now() - (state.used or 0)) >= LINGER_MS then
  if Turns.are_unneeded() and Streams.consumer_group(keys.turns).active == 0 then
    state.uses_turns, state.alarm = nil
    Writes.save_state()
    Writes.commit()
    call('UNLINK', keys.turns, keys.bell, keys.ready, keys.resting, keys.waiting)
    Notify.consumers('ready')
  end
  -- The state may go once a new one would count on from behind it, or the clock's count has started over.
  local ahead = (state.count or 0) - Ids.first_count()
  if Turns.is_state_unneeded() and (ahead < 0 or ahead > 1e10) then call('UNLINK', keys.state) end
end
return { state.uses_turns and line or false, cursor or false, has_more and 1 or 0 }
