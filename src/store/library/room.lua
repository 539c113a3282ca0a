-- Checks new messages against maxLen, the channel's and their group's. A message that is already stored always has room.

local live, delayed
local line_lengths = {}

-- The waiting and the active messages.
function Room.count_live()
  return call('XLEN', keys.stream) + (state.uses_turns and call('ZCARD', keys.waiting) + call('HLEN', keys.active) or 0)
end

-- Counts a new message, or else returns the `Bound` that it has met. `is_lenient` ignores the bounds of a group and of
-- the delayed messages.
function Room.take(line, is_delayed, is_lenient)
  if not live then live, delayed = Room.count_live(), stored_state and call('ZCARD', keys.due) or 0 end
  local limit = line and not is_lenient and Limits.of(line).max_len
  if limit then line_lengths[line] = line_lengths[line] or Lines.count(line, 'w', 'x') end
  if limit and line_lengths[line] >= limit then return 'group' end
  -- Retries and ended delays are never refused, so either kind may be past its own bound.
  local is_past_both = live + delayed >= 2 * policy.max_len
  if is_delayed then
    if not is_lenient and delayed >= policy.max_len then return 'delayed' end
    if not is_lenient and is_past_both then return 'both' end
    delayed = delayed + 1
  else
    if is_past_both and delayed > policy.max_len then return 'both' end
    if live >= policy.max_len then return line and 'lines' or 'stream' end
    live = live + 1
  end
  if limit then line_lengths[line] = line_lengths[line] + 1 end
end
