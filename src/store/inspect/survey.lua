-- A channel at one instant. It writes nothing.
--   depth  'brief' (consumers only when messages are active), 'roster' (consumers always) or 'full' (exact counts too)
-- Returns a `Survey`.

local stream, depth = keys.stream, request.depth

-- A side key of the wrong type must not stop recovery. It is reported where it is written.
local function size(command, key)
  local reply = redis.pcall(command, key)
  return type(reply) == 'number' and reply or 0
end

local function first_of(key)
  return unpack(redis.pcall('ZRANGE', key, '0', '0', 'WITHSCORES'))
end

local length = call('XLEN', stream)
local group = (length > 0 or depth ~= 'brief') and Streams.consumer_group(stream) or { active = 0 }
local survey = {
  paused = call('EXISTS', keys.paused) == 1,
  settings = stored_settings or nil,
  generation = stored_generation or nil,
  state = stored_state or nil,
  revision = state.revision,
  has_rest = state.rest and true,
  cleared = state.cleared,
  length = length,
  stream_length = length,
  active = group.active,
  delayed = stored_state and size('ZCARD', keys.due) or 0,
  parked = stored_state and size('ZCARD', keys.parked) or 0,
  first_errand = tonumber(select(2, first_of(keys.errands)) or ''),
  first_scheduled = tonumber(select(2, first_of(keys.schedule_times)) or ''),
  first_expiry = tonumber(select(2, first_of(keys.expiries)) or ''),
  dead = size('XLEN', keys.dead_letters),
  first_unread = length > 0 and Streams.entries_after(stream, group.last_read)() or nil,
  heartbeats = {},
  consumers = {},
  cancelled = {},
}

-- Length minus active is wrong when an active entry was trimmed, or an acknowledged one was never deleted. So the
-- entries that were read are counted, as far as that is quick. Nil leaves the caller to estimate.
local function count_waiting()
  if not survey.first_unread then return 0 end
  if depth ~= 'full' then return nil end
  local read = 0
  for id, fields in Streams.entries_after(stream, NO_ID) do
    if id == survey.first_unread then return length - read end
    read = read + 1
    Budget.spend(fields)
    if not Budget.is_left() then return nil end
  end
end

survey.waiting, survey.next_start = count_waiting(), survey.first_unread and 0
if survey.delayed > 0 then survey.first_due = Ids.time((first_of(keys.due))) end
local first_wake = survey.parked > 0 and Ids.time((first_of(keys.parked))) or Ids.NEVER
if first_wake < (survey.first_due or Ids.NEVER) then survey.first_due = first_wake end
if depth == 'full' and group.active > 0 then survey.first_active = call('XPENDING', stream, GROUP, '-', '+', '1')[1][1] end
if depth ~= 'brief' then survey.mark = group.last_read .. ' ' .. (state.count or '') .. ' ' .. (state.place or '') end
if depth == 'full' and length > 0 then survey.first_entry = call('XRANGE', stream, '-', '+', 'COUNT', '1')[1][1] end

local function earlier(id, other)
  return other and not (id and Ids.is_before(id, other)) and other or id
end

local turns, active = { active = 0 }, 0

local function add_lines()
  local waiting, skew = call('ZCARD', keys.waiting), state.skew or 0
  turns, active = Streams.consumer_group(keys.turns), call('HLEN', keys.active)
  survey.uses_turns, survey.holds, survey.leases = true, Lines.count(Lines.CHANNEL, '', '~'), turns.active
  survey.length, survey.active = length + waiting + active, group.active + active
  survey.waiting, survey.in_lines = survey.waiting and survey.waiting + waiting, waiting
  survey.is_retry_awaited = survey.delayed > 0 and call('ZLEXCOUNT', keys.names, '[k', '(l') > 0
  local start = Limits.next_start(survey.first_unread, survey.active)
  survey.next_start = start and math.max(start - skew, 0)
  if waiting > 0 then survey.first_unread = earlier(survey.first_unread, sub(first_of(keys.waiting), 1, Ids.LENGTH)) end
  if depth ~= 'full' then return end
  if turns.active > 0 then
    survey.first_active = earlier(survey.first_active, call('XPENDING', keys.turns, GROUP, '-', '+', '1')[1][1])
  end
  local rate = survey.first_unread and Limits.of(Lines.CHANNEL).rate
  local pace = rate and Limits.pace(Lines.CHANNEL, rate)
  local paced = pace and math.ceil(pace.next_start - pace.early) or 0
  local ending = math.max(state.rest or 0, paced)
  local cause = ending == paced and 'rate' or 'retryLater'
  survey.rest = ending > 0 and { cause = cause, ['until'] = math.max(ending - skew, 0) } or nil
end

if state.uses_turns then add_lines() end
survey.inbox = call('EXISTS', keys.inbox) == 1 and size('XLEN', keys.inbox) or nil
if (survey.inbox or 0) > 0 then
  local id = Streams.entry_after(keys.inbox, NO_ID)[1]
  survey.first_unread = earlier(survey.first_unread, clock_offset > 0 and Ids.time(id) + clock_offset .. '-0' or id)
end
if depth == 'full' then survey.has_lines = survey.length > length or call('EXISTS', keys.group_settings) == 1 end
survey.is_untidy = size('HLEN', keys.records) > survey.length + survey.delayed + survey.parked + survey.dead
  or active > 0 and turns.active == 0
  or (Turns.are_unneeded() or Turns.is_state_unneeded()) and true
  or false

local notes = survey.length > 0 and redis.pcall('HGETALL', keys.cancelled) or {}
for at = 1, #notes, 2 do survey.cancelled[#survey.cancelled + 1] = match(notes[at], '^%d+%-%d+$') end

local by_name = {}

-- Returns how many pending entries each has in this stream.
local function add_consumers(key)
  local pending = {}
  for _, info in ipairs(call('XINFO', 'CONSUMERS', key, GROUP)) do
    local name, idle_ms = Fields.get(info, 'name'), Fields.get(info, 'idle')
    local consumer = by_name[name] or { name = name, active = 0, idle_ms = idle_ms }
    if not by_name[name] then by_name[name], survey.consumers[#survey.consumers + 1] = consumer, consumer end
    consumer.idle_ms, pending[consumer] = math.min(consumer.idle_ms, idle_ms), Fields.get(info, 'pending')
  end
  return pending
end

-- A lease may have any number of messages. Those of the first leases are counted, and the others are shared out evenly.
local function count_turns(leases)
  local leases_left = turns.active
  for _, row in ipairs(depth == 'full' and Streams.pending_rows(keys.turns, '-', '+', '32') or {}) do
    local consumer, count = by_name[row[2]], #Find.keys_under_lease(row[1])
    consumer.active, leases[consumer] = consumer.active + count, leases[consumer] - 1
    active, leases_left = active - count, leases_left - 1
  end
  for consumer, count in pairs(leases) do
    local share = count > 0 and math.ceil(active * count / leases_left) or 0
    consumer.active, active, leases_left = consumer.active + share, active - share, leases_left - count
  end
end

if survey.active + turns.active > 0 or depth ~= 'brief' then
  local heartbeats = call('HGETALL', keys.leases)
  for at = 1, #heartbeats, 2 do
    survey.heartbeats[#survey.heartbeats + 1] = { token = heartbeats[at], text = heartbeats[at + 1] }
  end
  for consumer, count in pairs(group.exists and add_consumers(stream) or {}) do consumer.active = count end
  if turns.exists then count_turns(add_consumers(keys.turns)) end
end
return cmsgpack.pack(survey)
