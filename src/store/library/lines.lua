-- A message with a group or a priority stands in a line: its group's, or that of the ungrouped with its priority.
--
-- `lines` is one sorted set for all of them, in which a line's members start with its name. Then comes one of:
--   h  and the key of a dead letter that holds the group; CHANNEL and that key is a member too, for counting
--   p  the group is paused
--   r  and the id of a turn that is under way
--   s  and the end of a rest
--   w  and a message's spot: its place, 'd' if it is delayed or else 'w', its priority, its size, and its key if
--      that is not its place
-- So a line's first member tells whether it may go on. `ready` has the lines that may, by priority and then in turn,
-- and `resting` those that wait for a time. Both are only hints: `take/turns.lua` looks at the line again.

local MAX_PRIORITY, PLACES = 1000, 1e10

-- The length comes first, so that no line's name begins with another's.
local function line_named(group, priority)
  if group and #group > 0 and #group <= 1024 then return sprintf('%04d', #group) .. group end
  return priority and UNGROUPED .. sprintf('%04d', MAX_PRIORITY - priority)
end

-- Returns the line, and the priority unless that is 0.
local function line_of(fields)
  local priority = tonumber(value_of(fields, 'queuePriority') or 0) or 0
  priority = priority % 1 == 0 and math.abs(priority) <= MAX_PRIORITY and priority ~= 0 and priority or nil
  return line_named(value_of(fields, 'queueGroup'), priority), priority
end

local function members(line, from, to, limit)
  return call('ZRANGEBYLEX', keys.lines, '[' .. line .. from, '(' .. line .. to, 'LIMIT', '0', limit)
end

local function count_members(line, from, to)
  return call('ZLEXCOUNT', keys.lines, '[' .. line .. from, '(' .. line .. to)
end

local function stage_of(line, member)
  return member and sub(member, #line + 1, #line + 1)
end

-- The first line after this one, or the first of all.
local function line_after(line)
  local member = call('ZRANGEBYLEX', keys.lines, line and '[' .. line .. 'x' or '[0', '+', 'LIMIT', '0', '1')[1]
  local length = member and tonumber(sub(member, 1, 4))
  return length and sub(member, 1, 4 + (length == 0 and 4 or length))
end

local function traits_for(is_delayed, priority, size)
  return sprintf(is_delayed and 'd%d %d ' or 'w%d %d ', priority or 0, size)
end

local function spot_of(key, record)
  local traits = traits_for(record.due, record.priority, record.size)
  return record.place and record.place .. traits .. key or key .. traits
end

-- Returns 'd' or 'w', and the priority and size as text.
local function traits_of(line, member)
  return match(member, '^(.)(%S+) (%d+)', #line + 2 + ID_LENGTH)
end

-- Returns a line's first messages, how many more may run, and the end of its rest. Nothing if it is stopped.
local function look_at(line, limits, count)
  local found, permits = members(line, '', 'x', count), limits.concurrency
  local stage = stage_of(line, found[1])
  if stage == 'r' then
    permits = permits > 1 and permits - count_members(line, 'r', 's') or 0
    found = permits > 0 and members(line, 's', 'x', count) or {}
    stage = stage_of(line, found[1])
  end
  if stage == 's' then return members(line, 'w', 'x', count), permits, tonumber(sub(found[1], #line + 2)) or 0 end
  if stage == 'w' then return found, permits end
end

-- Whether one idle consumer is to be woken. Redis gives the bell's entry to just one of those that block on it.
local is_ringing = false

local function ring()
  if is_ringing or not state.uses_turns then return end
  is_ringing = true
  after_commit(function()
    is_ringing = false
    call('XADD', keys.bell, 'MAXLEN', '1', '*', '', '')
  end)
end

local function next_score(priority)
  state.place = (state.place or 0) % (PLACES - 1) + 1
  save_state()
  return with_digits('', (MAX_PRIORITY - priority) * PLACES + state.place)
end

local function priority_in(score)
  return MAX_PRIORITY - math.floor(score / PLACES)
end

-- For a new message at the end of its line. To look whether the line may go on would cost more than a wrong hint.
local function offer(line, priority)
  write('ZADD NX', keys.ready, next_score(priority), line)
  ring()
end

local waking, keeps_turn

local function make_ready()
  local lines = waking
  waking = nil
  for _, line in ipairs(lines) do
    local found, _, rest = look_at(line, limits_of(line), '1')
    local stage, priority
    if found and found[1] then stage, priority = traits_of(line, found[1]) end
    -- A rest that is over must be removed, even from an empty line.
    if stage == 'w' or rest then
      priority = tonumber(priority or 0)
      local score = keeps_turn[line] and call('ZSCORE', keys.ready, line)
      if not (score and priority_in(score) == priority) then
        write('ZADD', keys.ready, next_score(priority), line)
        ring()
      end
    elseif keeps_turn[line] then
      write('ZREM', keys.ready, line)
    end
  end
end

-- The one way by which a line becomes ready again, behind the others of its priority. It is harmless to call twice.
local function wake(line, is_keeping_turn)
  if not waking then
    waking, keeps_turn = {}, {}
    after_commit(make_ready)
  end
  if keeps_turn[line] == nil then waking[#waking + 1], keeps_turn[line] = line, is_keeping_turn or false end
end

local function use_turns()
  if state.used == now() and state.uses_turns then return end
  if not state.uses_turns then
    create_group(keys.turns)
    create_group(keys.bell)
    after_commit(function() notify('ready') end)
  end
  state.uses_turns, state.used = true, now()
  save_state()
end

-- What consumers have read ahead in their turns may no longer be what comes next.
local function end_turns()
  if not state.uses_turns then return end
  state.epoch = (state.epoch or 0) + 1
  save_state()
end

local function uses_turns_in_vain()
  return state.uses_turns and not (has_channel_limits(settings) or state.rest) and call('EXISTS', keys.lines, keys.active) == 0
end

local function is_state_unused()
  return stored_state and not state.uses_turns and call('EXISTS', keys.records, keys.rates) == 0
end

-- A line's rest, or the channel's, lasts at least until then. It must be committed before the next.
local function rest(line, ending)
  use_turns()
  if line == CHANNEL then
    state.rest = math.max(state.rest or 0, ending)
    end_turns()
    return ring()
  end
  local stored = members(line, 's', 't', '1')[1]
  if stored then write('ZREM', keys.lines, stored) end
  write('ZADD', keys.lines, '0', line .. 's' .. math.max(stored and tonumber(sub(stored, #line + 2)) or 0, ending))
  wake(line)
end
