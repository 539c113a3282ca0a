-- What could start now, if there were workers enough. It writes nothing, and so has no clock of its own.
--   now_ms  the time
-- Returns a `Startable`.

-- Further lines are taken to be ready for all the turns that they may have.
local MAX_LINES = 64

local now = request.now_ms
local monotonic = math.max(now + (state.skew or 0), state.seen or 0)

local function startable_in(line)
  local limits = Limits.of(line)
  local found, permits, rest_end = Lines.head(line, limits, '1')
  if not (found and found[1]) or (rest_end or 0) > monotonic then return 0 end
  -- A first message that is delayed stops its line until it is due. Then it counts among the due.
  local due = Lines.details_in(line, found[1]) ~= 'w' and (Find.record(Lines.key_in_member(line, found[1])) or {}).due
  if due and Ids.time(due) > now then return 0 end
  -- The places of other delayed messages lie in the future.
  local waiting = math.max(Lines.count(line, 'w', 'w' .. math.max(now, state.ms or 0) + 1), 1)
  local count = math.min(waiting, permits, limits.rate and Limits.room(line, limits.rate, monotonic).starts or waiting)
  return math.max(count - (due and 1 or 0), 0)
end

local function most_turns_of(line_count)
  local overrides = call('HLEN', keys.group_settings)
  if overrides > MAX_LINES then return math.huge end
  local turns, usual = Lines.count('', Lines.UNGROUPED, '0001'), Limits.of_groups().concurrency
  for at, group in ipairs(overrides > 0 and call('HGETALL', keys.group_settings) or {}) do
    if at % 2 == 1 then turns = turns + math.max(Limits.of(Lines.name(group, 0)).concurrency - usual, 0) end
  end
  return turns + line_count * usual
end

local function startable_in_lines()
  local count, is_seen = 0, {}
  local ready = call('ZRANGE', keys.ready, '0', MAX_LINES - 1 .. '')
  local rested = call('ZRANGEBYSCORE', keys.resting, '-inf', monotonic + Limits.NEXT_START_MS .. '', 'LIMIT', '0', MAX_LINES .. '')
  for _, lines in ipairs({ ready, rested }) do
    for _, line in ipairs(lines) do
      count, is_seen[line] = count + (is_seen[line] and 0 or startable_in(line)), true
    end
  end
  local unseen = call('ZCARD', keys.ready) - #ready + (#rested == MAX_LINES and call('ZCARD', keys.resting) - #rested or 0)
  return unseen > 0 and count + most_turns_of(unseen) or count
end

local function count_due(set)
  return call('ZLEXCOUNT', set, '-', '(' .. now + 1)
end

local schedules = #call('ZRANGEBYSCORE', keys.schedule_times, '-inf', now .. '', 'LIMIT', '0', MAX_ENTRIES .. '')
local limits = Limits.of(Lines.CHANNEL)
return cmsgpack.pack({
  in_lines = math.min(startable_in_lines(), call('ZCARD', keys.waiting)),
  due = count_due(keys.due) + count_due(keys.parked),
  schedules = schedules == MAX_ENTRIES and call('ZCARD', keys.schedule_times) or schedules,
  is_resting = (state.rest or 0) > monotonic,
  rate = limits.rate and Limits.room(Lines.CHANNEL, limits.rate, monotonic),
  concurrency = limits.concurrency,
})
