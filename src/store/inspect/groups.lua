-- Describes some groups. It writes nothing.
--   groups  these; or else
--   limit   so many, in the order of their lines,
--   after   this group
--   now     by Redis's clock
-- Returns a `GroupRow` for each that it got to.

-- The longest of the group's waits for a time, by Redis's clock.
local function rest_of(line, head, rest_end)
  local rate, longest = head and limits_of(line).rate, { ['until'] = request.now }
  local function consider(cause, ending)
    if ending > longest['until'] then longest = { cause = cause, ['until'] = math.ceil(ending) } end
  end
  local message = head and traits_of(line, head) == 'd' and message_by_key(key_in_line(line, head))
  if message and message.place == 'delayed' then
    local attempts = message.record.attempts
    consider(not attempts and 'delay' or attempts[#attempts].is_put_off and 'retryLater' or 'backoff', time_of(message.id))
  end
  if rest_end then consider('retryLater', rest_end - (state.skew or 0)) end
  local pace = rate and pace_of(line, rate)
  if pace then consider('rate', pace.next_start - pace.early - (state.skew or 0)) end
  return longest.cause and longest or nil
end

local function describe(line)
  local stage, rest_end = stage_of(line, members(line, '', 'x', '1')[1]), members(line, 's', 't', '1')[1]
  if not stage then return nil end
  local head, all = members(line, 'w', 'x', '1')[1], count_members(line, 'w', 'x')
  local is_head_delayed = head and traits_of(line, head) == 'd'
  -- A delayed message has the place of its time, but for a retry, which keeps the first.
  local later = math.max(request.now, state.ms or 0) + 1
  local delayed = all > 0 and count_members(line, 'w' .. later, 'x') or 0
  if is_head_delayed and time_of(sub(head, #line + 2)) < later then delayed = delayed + 1 end
  local first = all > delayed and (is_head_delayed and members(line, 'w', 'x', '2')[2] or head)
  local row = {
    group = group_of(line),
    waiting = all - delayed,
    delayed = delayed,
    active = stage < 's' and count_members(line, 'r', 's') or 0,
    rest = rest_of(line, head, rest_end and tonumber(sub(rest_end, #line + 2))),
    first_ms = first and time_of(sub(first, #line + 2)) or nil,
  }
  row.state = stage == 'h' and 'held' or stage == 'p' and 'paused' or stage == 'r' and 'running' or row.rest and 'resting' or 'ready'
  return cmsgpack.pack(row)
end

local rows = {}
if request.groups then
  for _, group in ipairs(request.groups) do rows[#rows + 1] = describe(line_named(group)) end
  return rows
end
-- The ungrouped lines come first.
local line = line_after(request.after and line_named(request.after) or UNGROUPED .. '~')
while line and #rows < request.limit do
  rows[#rows + 1], line = describe(line), line_after(line)
end
return rows
