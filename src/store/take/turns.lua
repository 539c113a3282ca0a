-- Gives the next messages of a ruled channel, as far as the limits allow. Those of the stream are held as if read.
--   consumer        who takes them
--   free, count     how many it can start now, and how many it wants with its read-ahead
--   turn_length     the most messages of a group in one turn
--   max_bytes       of the reply, which only a lone message may pass
--   lateness_ms     the further time that it needs to start a message under a rate
--   alarm           the time at which it was told to ask again
--   is_plains_turn  whether a plain message goes before the next group's
--   era             of the settings that it knows, if it knows any
--   is_unsure       a consumer group may be missing
-- Returns an `Admission`, the spots and bodies of the messages in turns, and the entries of the plain ones.

-- As after the loss of its group, the consumer then restores the settings and asks again.
if request.era and era_in(stored_era) ~= request.era then return redis.error_reply('NOGROUP the settings of the channel were lost') end

-- Not before the end, when it is known whether this consumer has left anything.
is_ringing = true
local admission = { uses_turns = state.uses_turns, epoch = state.epoch }
if not state.uses_turns then return { cmsgpack.pack(admission) } end
if request.is_unsure then
  for _, stream in ipairs({ keys.stream, keys.turns, keys.bell }) do create_group(stream) end
end

local channel, groups = limits_of(CHANNEL), limits_of_groups()
local has_plain = call('XLEN', keys.stream) > 0
local plain = (has_plain or channel.concurrency) and consumer_group(keys.stream)
local held = channel.concurrency and plain.held + call('HLEN', keys.active) or 0
-- A limit counts what is given, so nothing under it may be read ahead.
local is_limited = (channel.concurrency or channel.rate or groups.rate or groups.concurrency > 1) and true
local count = math.min(is_limited and request.free or request.count, MAX_ENTRIES, (channel.concurrency or math.huge) - held)
local turn_length = (channel.concurrency or channel.rate) and 1 or request.turn_length

if state.rest and state.rest <= steady() then
  state.rest = nil
  save_state()
end
if state.rest then count = 0 end
if call('EXISTS', keys.resting) == 1 then
  for _, line in ipairs(call('ZRANGEBYSCORE', keys.resting, '-inf', steady() .. '', 'LIMIT', '0', MAX_ENTRIES .. '')) do
    write('ZREM', keys.resting, line)
    wake(line, true)
  end
  commit()
end

local paces = {}

local function open_pace(line, rate)
  local pace = pace_of(line, rate)
  -- A start that is a little late is made up for. The rest of the slack is the handler's.
  if pace.next_start < steady() - pace.slack / 2 then pace.next_start = steady() end
  return pace
end

local function is_allowed(pace)
  return not pace or pace.next_start - pace.early <= steady()
end

-- Returns the time within which the handler must start.
local function count_start(pace, within)
  if not pace then return within end
  if not pace.is_used then pace.is_used, paces[#paces + 1] = true, pace end
  pace.next_start = pace.next_start + pace.gap
  return math.min(within or math.huge, pace.next_start + pace.slack - steady() - 1)
end

local channel_pace = channel.rate and open_pace(CHANNEL, channel.rate)
local is_full, is_plains_turn = count <= 0 or not is_allowed(channel_pace), request.is_plains_turn
local max_bytes, last_given = math.min(request.max_bytes, MAX_BYTES), plain and plain.last_read

-- `lengths` has each turn's, and 0 for a plain message. `heads` has the line of each message that starts a turn.
local lengths, start_within, spots, message_keys, heads, entries = {}, {}, {}, {}, {}, {}
local turn_count, spot_count, room, bytes = 0, 0, MAX_ENTRIES, 0

local function fits(size)
  is_full = is_full or bytes > 0 and bytes + size > max_bytes or room == 0
  if not is_full then bytes, room = bytes + size, room - 1 end
  return not is_full
end

local function give(length, pace, key)
  turn_count = turn_count + 1
  lengths[turn_count], is_full = length, is_full or turn_count >= count
  if not (pace or channel_pace) then return end
  -- The question of `start.lua` would make it late.
  allow_start(key, record_of(key))
  start_within[#start_within + 1] = { turn_count, count_start(pace, count_start(channel_pace)) }
  is_full = is_full or not is_allowed(channel_pace)
end

local function give_plain()
  local entry = has_plain and not is_full and entry_after(keys.stream, last_given)
  if not is_full then has_plain = entry and true end
  if not (entry and fits(size_of(entry[2]))) then return end
  entries[#entries + 1], last_given, is_plains_turn = entry, entry[1], false
  give(0, nil, channel_pace and identify(entry[1], entry[2]))
end

local has_changed_priority = false

-- Takes apart a spot that waits with this priority: all of it, its place, its size, and any key.
local function pattern_for(priority)
  return '^((' .. string.rep('.', ID_LENGTH) .. ')w' .. (priority < 0 and '%' or '') .. priority .. ' (%d+) (.*))'
end

-- Gives a turn. Returns whether the line may have another at once.
local function give_turn(open, priority, pattern)
  local line, found, first, length = open.line, open.members, open.at, 0
  for at = first, first + open.turn_length - 1 do
    if not found[at] then break end
    local spot, place, size, key = match(found[at], pattern, #line + 2)
    if not spot then has_changed_priority = has_changed_priority or length == 0 and traits_of(line, found[at]) == 'w' end
    if not (spot and fits(size + 0)) then break end
    spot_count, length = spot_count + 1, length + 1
    spots[spot_count], message_keys[spot_count], heads[spot_count] = spot, key == '' and place or key, length == 1 and line
  end
  if length == 0 then return false end
  give(length, open.pace, message_keys[spot_count])
  open.at, open.permits, is_plains_turn = first + length, open.permits - 1, is_plains_turn or priority == 0
  return open.permits > 0 and (not open.pace or is_allowed(open.pace))
end

-- The messages that asked for a rest are due at its end, but by a clock that may have been set back since.
local function end_rest(line, ending)
  write('ZREM', keys.lines, line .. 's' .. ending)
  if not state.skew then return end
  after_commit(function()
    for _, key in ipairs(named('s', line, '16')) do
      local message = message_by_key(key)
      if message then fall_due(message) end
    end
  end)
end

-- Nil for a line that may not go on now.
local function open_line(line)
  local limits = limits_of(line)
  local length = limits.concurrency == 1 and not limits.rate and turn_length or 1
  local found, permits, rest_end = look_at(line, limits, sprintf('%d', math.min(math.min(limits.concurrency, count - turn_count) * length, room)))
  if not found then return nil end
  local pace = limits.rate and found[1] and open_pace(line, limits.rate)
  if rest_end and rest_end <= steady() then end_rest(line, rest_end) end
  if rest_end and rest_end > steady() or not is_allowed(pace) then
    write('ZADD', keys.resting, math.ceil(math.max(rest_end or 0, pace and pace.next_start - pace.early or 0)) .. '', line)
    return nil
  end
  return { line = line, members = found, at = 1, permits = permits, pace = pace, turn_length = length }
end

local page, in_page, looked_at = {}, 1, 0

-- The next ready line and its priority.
local function peek()
  if not page[in_page] and not page.is_last and looked_at < 2 * MAX_ENTRIES then
    local size = math.max(math.min(count - turn_count, math.ceil(room / turn_length)), 8)
    page, in_page = call('ZRANGE', keys.ready, looked_at .. '', looked_at + size - 1 .. '', 'WITHSCORES'), 1
    page.is_last = #page < 2 * size
  end
  return page[in_page], page[in_page] and priority_in(page[in_page + 1])
end

-- A turn for each ready line of one priority, and then further rounds. Plain messages have every other at priority 0.
local function serve(priority)
  local opened, again, pattern = {}, {}, pattern_for(priority)
  while not is_full do
    local line, its_priority = peek()
    if its_priority ~= priority then break end
    if has_plain and priority == 0 and is_plains_turn then give_plain() end
    is_full = is_full or room == 0
    local open = not is_full and open_line(line)
    if open and give_turn(open, priority, pattern) then again[#again + 1] = open end
    if is_full and not (open and open.at > 1) then break end
    write('ZREM', keys.ready, line)
    in_page, looked_at, opened[#opened + 1] = in_page + 2, looked_at + 1, open
  end
  local next_at = 1
  while again[next_at] and not is_full do
    if has_plain and priority == 0 and is_plains_turn then give_plain() end
    if not is_full and give_turn(again[next_at], priority, pattern) then again[#again + 1] = again[next_at] end
    next_at = next_at + 1
  end
  for _, open in ipairs(opened) do
    if open.permits > 0 then wake(open.line) end
  end
end

while not (is_full or has_changed_priority) do
  local _, priority = peek()
  if not priority and not page.is_last then break end
  while has_plain and not is_full and (not priority or priority < 0) do give_plain() end
  if not priority then break end
  serve(priority)
end

for _, pace in ipairs(paces) do
  pace.next_start = pace.next_start + request.lateness_ms
  save_pace(pace)
end

local bodies = {}
if spots[1] then
  bodies = call('HMGET', keys.bodies, unpack(message_keys))
  admission.lease = new_lease(request.consumer, message_keys)
  local start = sub(turn_id(admission.lease, 0), 1, -4)
  for at, line in ipairs(heads) do
    if line then
      local id = sprintf('%s%03d', start, at - 1)
      hold(line, spots[at], id, id)
      if is_group(line) then write('ZADD', keys.lines, '0', line .. 'r' .. id) end
    end
  end
end
if lengths[1] then
  -- Quiet consumers tell by the state that something has happened.
  next_score(0)
end
commit()

if entries[1] then
  local arguments = { 'XCLAIM', keys.stream, GROUP, request.consumer, '0' }
  for _, entry in ipairs(entries) do arguments[#arguments + 1] = entry[1] end
  -- FORCE makes an entry held that no read has delivered.
  for _, word in ipairs({ 'RETRYCOUNT', '1', 'FORCE', 'JUSTID' }) do arguments[#arguments + 1] = word end
  call('XGROUP', 'SETID', keys.stream, GROUP, plain.last_read)
  call(unpack(arguments))
  call('XGROUP', 'SETID', keys.stream, GROUP, last_given)
end

-- One consumer is woken for what this one has left, and one is told of each time to come.
local start = next_start(has_plain and entry_after(keys.stream, last_given), held + #lengths)
admission.has_more = start and (start == 0 or start <= steady())
if admission.has_more then
  is_ringing = false
  ring()
elseif start and (start ~= state.alarm or start == request.alarm) then
  state.alarm, admission.alarm, admission.wait_ms = start, start, start - steady()
  save_state()
end
commit()

admission.is_limited, admission.is_plains_turn = is_limited, is_plains_turn
admission.lengths, admission.start_within = lengths, start_within
return { cmsgpack.pack(admission), spots, bodies, entries }
