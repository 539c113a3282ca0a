-- Forgets what has expired, and lets a channel go back to being plain. It also checks a few lines and records, which
-- nothing that goes through these scripts needs, but the original adapter or a change by hand may.
--   line          the last that was checked, as an attachment; false if they are done
--   cursor        of the records, and then with a '+' that of the held messages; false if they are done
--   wakes_all     the groups' limits have changed, so their times to rest may have too
-- Returns the line and the cursor to go on from, each nothing at the end, and 1 if there is more to do at once.

-- So that a channel with few grouped messages does not change back and forth.
local LINGER_MS = 2000

local function has_lease(id)
  return is_turn_id(id) and delivery_of(keys.turns, (lease_of(id)))
end

local function check_line(line)
  for _, member in ipairs(members(line, 'h', 's', '16')) do
    local stage, id = stage_of(line, member), sub(member, #line + 2)
    local letter = stage == 'h' and message_by_key(id)
    if stage == 'h' and not letter then write('ZREM', keys.lines, member, CHANNEL .. id) end
    -- Its message must be back in its place first, which the check of the records sees to.
    if stage == 'r' and call('EXISTS', keys.active) == 0 then write('ZREM', keys.lines, member) end
    spend(letter and letter.fields)
  end
  -- Without its record, a delayed message would never leave the head of the line.
  local head = members(line, 'w', 'x', '1')[1]
  if head and traits_of(line, head) == 'd' and not call('HGET', keys.records, key_in_line(line, head)) then write('ZREM', keys.lines, head) end
  if request.wakes_all then write('ZREM', keys.resting, line) end
  if request.wakes_all or not call('ZSCORE', keys.resting, line) then wake(line, true) end
end

-- Returns whether it was wrong.
local function check_record(key, stored)
  local record = unpacked(stored)
  local message = message_with(key, record)
  spend(message.fields)
  if not message.place or message.has_body and not record.line and not record.due then
    finish(message)
  elseif message.place == 'delayed' and not call('ZSCORE', keys.due, item_of(record.due, key)) then
    finish(message)
  else
    return false
  end
  return true
end

local function check_held(key, active)
  local message = not has_lease(sub(active, 1, TURN_ID_LENGTH)) and message_by_key(key)
  if message then release(message, after_crash(message)) end
  return message and true
end

local has_more = forget_expired(MAX_ENTRIES / 2)
commit()

-- Returns the next cursor, or false at the end.
local function check_page(hash, cursor, check)
  local page = call('HSCAN', hash, cursor, 'COUNT', '32')
  for at = 1, #page[2], 2 do has_more = check(page[2][at], page[2][at + 1]) or has_more end
  commit()
  return page[1] ~= '0' and page[1]
end

local cursor = request.cursor
if cursor and sub(cursor, 1, 1) ~= '+' then cursor = check_page(keys.records, cursor, check_record) or '+0' end
if cursor and sub(cursor, 1, 1) == '+' then
  cursor = check_page(keys.active, sub(cursor, 2), check_held)
  cursor = cursor and '+' .. cursor
end

local line = request.line and attachments[request.line]
for _ = 1, request.line ~= false and state.uses_turns and MAX_ENTRIES / 4 or 0 do
  line = line_after(line)
  if not line then break end
  check_line(line)
  if not has_budget() then break end
end
commit()

if math.abs(now() - (state.used or 0)) >= LINGER_MS then
  if uses_turns_in_vain() and consumer_group(keys.turns).held == 0 then
    state.uses_turns, state.alarm = nil
    save_state()
    commit()
    call('UNLINK', keys.turns, keys.bell, keys.ready, keys.resting, keys.waiting)
    notify('ready')
  end
  -- A new state must count on behind this one. The clock's count starts over every few months.
  local ahead = (state.count or 0) - first_count()
  if is_state_unused() and (ahead < 0 or ahead > 1e10) then call('UNLINK', keys.state) end
end
return { state.uses_turns and line or false, cursor or false, has_more and 1 or 0 }
