-- The sorted set `ready` has the lines that may go on, by priority and then in the order in which they became ready.
-- `resting` has those that wait for a time. Both are only hints, since `source/turns.lua` looks at the line again.
--
-- Call `wake` after any change that may let a line go on.

local PLACES = 1e10

-- A score behind all others of this priority.
function Ready.next_score(priority)
  state.place = (state.place or 0) % (PLACES - 1) + 1
  Writes.save_state()
  return Ids.with_digits('', (Lines.MAX_PRIORITY - priority) * PLACES + state.place)
end

function Ready.priority_in(score)
  return Lines.MAX_PRIORITY - math.floor(score / PLACES)
end

-- For a new message at the end of its line. To check whether the line may go on would cost more than a wrong hint.
function Ready.offer(line, priority)
  Writes.add('ZADD NX', keys.ready, Ready.next_score(priority), line)
  Bell.ring()
end

local waking, keeps_score

local function make_ready()
  local lines = waking
  waking = nil
  for _, line in ipairs(lines) do
    local found, _, rest_end = Lines.head(line, Limits.of(line), '1')
    local kind, priority
    if found and found[1] then kind, priority = Lines.details_in(line, found[1]) end
    -- A resting line is made ready even if it is empty, so that its rest gets removed in the end.
    if kind == 'w' or rest_end then
      priority = tonumber(priority or 0)
      local score = keeps_score[line] and call('ZSCORE', keys.ready, line)
      if not (score and Ready.priority_in(score) == priority) then
        Writes.add('ZADD', keys.ready, Ready.next_score(priority), line)
        Bell.ring()
      end
    elseif keeps_score[line] then
      Writes.add('ZREM', keys.ready, line)
    end
  end
end

-- After the commit, makes the line ready if it may go on. It goes behind the others of its priority, unless it is
-- ready already and `is_keeping_score`. A second call does no harm.
function Ready.wake(line, is_keeping_score)
  if not waking then
    waking, keeps_score = {}, {}
    Writes.after_commit(make_ready)
  end
  if keeps_score[line] == nil then waking[#waking + 1], keeps_score[line] = line, is_keeping_score or false end
end
