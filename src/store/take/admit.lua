-- Hands out the next messages of a ruled channel, as far as its limits allow. They are held as if they were read.
--   consumer       who takes them
--   free, count    how many it can start now, and how many it wants with its read-ahead
--   max_bytes      of the reply, which only a lone entry may pass
--   is_plains_turn whether a plain message goes before the next group's
--   may_end        nothing has come for a while, so the channel may go back to being plain
--   successes      to write first, as `library/succeed.lua` has them; a group's next message then costs no further trip
--   era            of the settings that the consumer knows, if it knows any
-- Returns an `Admission`, then each message as its id and fields.

-- As after the loss of its group, the consumer then restores the settings and asks again.
if request.era and era_in(call('MGET', keys.era)[1]) ~= request.era then
  return redis.error_reply('NOGROUP the settings of the channel were lost')
end
load_settings()
if request.successes then succeed(request.successes) end
if not is_ruled then return { cmsgpack.pack({ is_ruled = false }) } end

-- The deletion comes first, which lets the rest through at maxmemory.
call('XDEL', keys.ruled, NO_ID)
local channel = limits_in(settings, {})

-- Makes sure of the stream's consumer group. To describe it costs far more than to find it.
local function open(stream, must_describe)
  if not must_describe and not redis.pcall('XPENDING', stream, GROUP, NO_ID, NO_ID, 1).err then return end
  local group = consumer_group(stream)
  if not group.exists then call('XGROUP', 'CREATE', stream, GROUP, 0, 'MKSTREAM') end
  return group
end

local has_plain = call('XLEN', keys.stream) > 0
local plain, ruled = open(keys.stream, has_plain or channel.concurrency), open(keys.ruled, channel.concurrency)
local groups, has_own_limits = limits_of_groups()
-- A limit counts admissions, so they must be starts.
local is_limited = (channel.concurrency or channel.rate or groups.rate or groups.concurrency > 1 or has_own_limits) and true
local count = math.min(is_limited and request.free or request.count, MAX_ENTRIES)
local wanted, has_more, wake_at = count, false, math.huge

local clock
local function now()
  clock = clock or tonumber((probe(keys.ruled)))
  return clock
end

-- Rates are GCRA. A start that is a little late is made up for, and the gaps are longer by as much, so that no
-- window has too many. `name` is a line, or '' for the channel.
local MAX_SLACK_MS = 20
-- Times since 1970 are exact to less than this, which must not cost a burst its last start.
local ROUNDING_MS = 0.001

local function schedule_of(rate, name)
  local slack = math.max(math.min(rate.per / 100, MAX_SLACK_MS), 2)
  local gap, next_start = (rate.per + slack) / rate.max, tonumber(call('ZSCORE', keys.rate_times, name) or 0)
  if next_start < now() - slack + 1 then next_start = now() end
  local burst = positive(rate.burst) or 1
  -- Only a slower rate, which has been replaced, can have put it off for longer.
  if next_start > now() + burst * gap + 1 then
    next_start = now() + burst * gap
    call('ZADD', keys.rate_times, next_start, name)
  end
  return { gap = gap, next_start = next_start, allowed_at = next_start - (burst - 1) * gap - ROUNDING_MS }
end

local function note_starts(schedule, name, starts)
  call('ZADD', keys.rate_times, schedule.next_start + starts * schedule.gap, name)
end

local function take_past(key, time)
  local names = call('ZRANGEBYSCORE', key, '-inf', time, 'LIMIT', 0, MAX_ENTRIES)
  if names[1] then call('ZREM', key, unpack(names)) end
  has_more = has_more or #names == MAX_ENTRIES
  return names
end

local has_timers = call('EXISTS', keys.rests, keys.resting, keys.rate_times) > 0
local has_rests = has_timers and call('EXISTS', keys.rests) == 1
local function rest_of(name)
  return has_rests and tonumber(call('ZSCORE', keys.rests, name) or 0) or 0
end

if has_timers then
  take_past(keys.rests, now())
  take_past(keys.rate_times, now() - MAX_SLACK_MS)
  make_all_ready(take_past(keys.resting, now()))
end

local schedule = channel.rate and schedule_of(channel.rate, '')
if channel.concurrency then count = math.min(count, channel.concurrency - plain.held - ruled.held) end
if schedule then count = math.min(count, math.floor((now() - schedule.allowed_at) / schedule.gap) + 1) end
if rest_of('') > 0 and rest_of('') > now() then count, wake_at = 0, rest_of('') end

-- Each with id, and entry or line.
local taken, bytes, is_full = {}, 0, count <= 0
local is_plains_turn, last_read = request.is_plains_turn, plain and plain.last_read

local function take(message, size)
  is_full = bytes > 0 and bytes + size > math.min(request.max_bytes, MAX_BYTES)
  has_more = has_more or is_full
  if is_full then return false end
  taken[#taken + 1], bytes = message, bytes + size
  is_full = #taken >= count
  return true
end

local function take_plain()
  local entry = has_plain and entry_after(keys.stream, last_read)
  has_plain = entry and true
  if entry and take({ id = entry[1], entry = entry }, size_of(entry[2])) then last_read, is_plains_turn = entry[1], false end
end

-- A line that has had its turn leaves `ready`, and comes back behind the others if it has more.
local leaving, running, served, again = {}, {}, {}, {}

local function take_from(line, head)
  if not take(head, head.size) then return false end
  head.line = line
  leaving[#leaving + 1] = head.member
  running[#running + 1] = '0'
  running[#running + 1] = line .. 'r' .. head.id
  return true
end

local function serve(line, priority, share)
  local limits = limits_of(line)
  if limits == NO_LIMITS then
    for _, member in ipairs(members(line, 'w', 'x', share)) do
      if is_full or not take_from(line, read_waiting(line, member)) then break end
    end
    again[#again + 1] = line
    return true
  end
  local member = head_of(line, limits)
  if not member then return true end
  local head = read_waiting(line, member)
  local own_schedule = limits.rate and schedule_of(limits.rate, line)
  local start = math.max(head.not_before, rest_of(line), own_schedule and own_schedule.allowed_at or 0)
  if start > 0 and start > now() then
    call('ZADD', keys.resting, start, line)
    has_timers = true
  elseif head.priority ~= priority then
    again[#again + 1] = line
  elseif take_from(line, head) then
    is_plains_turn = is_plains_turn or priority == 0
    if own_schedule then note_starts(own_schedule, line, 1) end
    if limits.concurrency > 1 then again[#again + 1] = line end
  else
    return false
  end
  return true
end

-- One turn for each ready line of the highest priority. Plain messages have every other turn at priority 0.
local looks_left = 2 * MAX_ENTRIES
local function round()
  local asked = count - #taken
  local first = call('ZRANGE', keys.ready, 0, asked - 1, 'WITHSCORES')
  local priority = first[1] and priority_in(tonumber(first[2]))
  while has_plain and not is_full and (not priority or priority < 0) do take_plain() end
  if not priority then return false end
  local lines, is_mixed = {}, priority_in(tonumber(first[#first])) ~= priority
  for at = 1, #first, 2 do
    if is_mixed and priority_in(tonumber(first[at + 1])) ~= priority then break end
    lines[#lines + 1] = first[at]
  end
  for _, line in ipairs(lines) do
    if not is_full and priority == 0 and is_plains_turn then take_plain() end
    if is_full then break end
    if serve(line, priority, #lines == 1 and count - #taken or 1) then served[#served + 1] = line end
  end
  if leaving[1] then
    call('ZADD', keys.lines, unpack(running))
    call('ZREM', keys.lines, unpack(leaving))
  end
  if served[1] then call('ZREM', keys.ready, unpack(served)) end
  -- With no line left, another round would find nothing.
  if not (has_plain or again[1]) and #served == #first / 2 and #served < asked then return false end
  make_all_ready(again)
  leaving, running, served, again, looks_left = {}, {}, {}, {}, looks_left - math.max(#lines, 4)
  has_more = has_more or looks_left <= 0
  return looks_left > 0
end

while not is_full and round() do end

-- FORCE makes an entry held that no read has delivered.
local function deliver(stream, ids, ...)
  if not ids[1] then return {} end
  for _, word in ipairs({ 'RETRYCOUNT', 1, 'FORCE', ... }) do ids[#ids + 1] = word end
  return call('XCLAIM', stream, GROUP, request.consumer, 0, unpack(ids))
end

local plain_ids, ruled_ids, entries = {}, {}, {}
for _, message in ipairs(taken) do table.insert(message.line and ruled_ids or plain_ids, message.id) end
for _, entry in ipairs(deliver(keys.ruled, ruled_ids)) do
  if entry then entries[entry[1]] = entry[2] and entry end
end
if plain_ids[1] then call('XGROUP', 'SETID', keys.stream, GROUP, plain.last_read) end
if deliver(keys.stream, plain_ids, 'JUSTID')[1] then call('XGROUP', 'SETID', keys.stream, GROUP, last_read) end

local reply = { '' }
for _, message in ipairs(taken) do
  local entry = message.entry or entries[message.id]
  if entry then
    reply[#reply + 1] = entry
  else
    -- It was deleted by hand.
    leave('held', { message.id }, nil, { message.line })
    has_more = true
  end
end

if schedule and taken[1] then note_starts(schedule, '', #taken) end
if schedule and is_full and schedule.allowed_at + #taken * schedule.gap > now() then
  wake_at = math.max(schedule.allowed_at + #taken * schedule.gap, wake_at < math.huge and wake_at or 0)
elseif has_timers and wake_at == math.huge and not is_full then
  wake_at = tonumber(call('ZRANGE', keys.resting, 0, 0, 'WITHSCORES')[2] or math.huge)
end

if request.may_end then end_if_unused(settings) end
reply[1] = cmsgpack.pack({
  is_ruled = is_ruled,
  is_limited = is_limited or false,
  is_plains_turn = is_plains_turn,
  has_ruled = ruled_ids[1] ~= nil,
  has_more = has_more or wanted > 0 and #taken >= wanted,
  wait_ms = wake_at < math.huge and math.ceil(wake_at - now()) or nil,
})
return reply
