-- A channel at one instant. It writes nothing.
--   depth  'brief' (consumers only when entries are held), 'roster' (consumers always) or 'full' (exact counts too)
-- Returns a `Survey`.

local stream, depth = keys.stream, request.depth

-- A side key of the wrong type must not stop recovery. It is reported where it is written.
local function size(command, key)
  local reply = redis.pcall(command, key)
  return type(reply) == 'number' and reply or 0
end

local length = call('XLEN', stream)
local group = (length > 0 or depth ~= 'brief') and consumer_group() or { held = 0 }
local stored = call('MGET', keys.paused, keys.settings, keys.ruled_mark, keys.era)
-- One look for both, since most channels have neither.
local has_timed = call('EXISTS', keys.delayed, keys.schedule_times) > 0
local survey = {
  paused = stored[1] ~= false,
  settings = stored[2] or nil,
  era = stored[4] or nil,
  length = length,
  held = group.held,
  delayed = has_timed and size('ZCARD', keys.delayed) or 0,
  first_scheduled = has_timed and tonumber(redis.pcall('ZRANGE', keys.schedule_times, 0, 0, 'WITHSCORES')[2]) or nil,
  dead = size('XLEN', keys.dead_letters),
  first_unread = length > 0 and entries_after(stream, group.last_read)() or nil,
  records = {},
  consumers = {},
  cancelled = {},
}

-- Length less held is wrong when a held entry was trimmed, or an acknowledged one was never deleted. So the
-- entries that were read are counted, as far as that is quick. Nil asks the caller to allow for trimming.
local function count_waiting()
  if not survey.first_unread then return 0 end
  if depth ~= 'full' then return nil end
  local read = 0
  for id, fields in entries_after(stream, '0-0') do
    if id == survey.first_unread then return length - read end
    read = read + 1
    spend(fields)
    if not has_budget() then return nil end
  end
end

survey.waiting = count_waiting()
if survey.delayed > 0 then survey.first_due = tonumber(call('ZRANGE', keys.delayed, 0, 0, 'WITHSCORES')[2]) end
if depth == 'full' and group.held > 0 then survey.first_held = call('XPENDING', stream, GROUP, '-', '+', 1)[1][1] end
if depth == 'full' and length > 0 then survey.first_entry = call('XRANGE', stream, '-', '+', 'COUNT', 1)[1][1] end

-- Held entries stand among the waiting ones. Past the budget, the last of them stands for the first that waits.
local function first_ruled_waiting()
  for id, fields in entries_after(keys.ruled, '0-0') do
    entries_left = entries_left - 7
    spend(fields)
    if not (has_budget() and pending_row(id)) then return id end
  end
end

local function earlier(id, other)
  return other and not (id and is_before(id, other)) and other or id
end

local ruled = stored[3] and consumer_group(keys.ruled) or {}
if stored[3] then
  local ruled_length = call('XLEN', keys.ruled)
  local waiting = math.max(ruled_length - ruled.held, 0)
  survey.is_ruled, survey.holds = true, call('ZLEXCOUNT', keys.lines, '[!', '("')
  survey.length, survey.held = length + ruled_length, group.held + ruled.held
  survey.waiting = survey.waiting and survey.waiting + waiting
  if waiting > 0 then survey.first_unread = earlier(survey.first_unread, first_ruled_waiting()) end
  if depth == 'full' and ruled.held > 0 then
    survey.first_held = earlier(survey.first_held, call('XPENDING', keys.ruled, GROUP, '-', '+', 1)[1][1])
  end
end

if depth == 'full' then survey.has_lines = survey.length > length or call('EXISTS', keys.group_settings) == 1 end

local notes = survey.length > 0 and redis.pcall('HGETALL', keys.cancelled) or {}
for at = 1, #notes, 2 do survey.cancelled[#survey.cancelled + 1] = string.match(notes[at], '^%d+%-%d+$') end

if survey.held > 0 or depth ~= 'brief' then
  local records, by_name = call('HGETALL', keys.leases), {}
  for at = 1, #records, 2 do survey.records[#survey.records + 1] = { token = records[at], text = records[at + 1] } end
  for key, exists in pairs({ [stream] = group.exists, [keys.ruled] = ruled.exists }) do
    for _, info in ipairs(exists and call('XINFO', 'CONSUMERS', key, GROUP) or {}) do
      local name = value_of(info, 'name')
      local consumer = by_name[name] or { name = name, held = 0, idle_ms = value_of(info, 'idle') }
      consumer.held, consumer.idle_ms = consumer.held + value_of(info, 'pending'), math.min(consumer.idle_ms, value_of(info, 'idle'))
      if not by_name[name] then by_name[name], survey.consumers[#survey.consumers + 1] = consumer, consumer end
    end
  end
end
return cmsgpack.pack(survey)
