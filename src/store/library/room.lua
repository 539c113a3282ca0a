-- The bounds, which only new messages meet.

local live, delayed
local line_lengths = {}

-- The waiting and the held messages.
local function count_live()
  return call('XLEN', keys.stream) + (state.uses_turns and call('ZCARD', keys.waiting) + call('HLEN', keys.active) or 0)
end

local function count_messages()
  if live then return end
  live = count_live()
  delayed = stored_state and call('ZCARD', keys.due) or 0
end

-- Names what is full, or counts the message. `is_lenient` passes the bounds of a group and of the delayed messages.
local function take_room(line, is_delayed, is_lenient)
  count_messages()
  local limit = line and not is_lenient and limits_of(line).max_len
  if limit then line_lengths[line] = line_lengths[line] or count_members(line, 'w', 'x') end
  if limit and line_lengths[line] >= limit then return 'group' end
  -- Retries and what falls due are never refused, so each kind may have taken the other's room.
  local is_past_both = live + delayed >= 2 * policy.max_len
  if is_delayed then
    if not is_lenient and delayed >= policy.max_len then return 'delayed' end
    if not is_lenient and is_past_both then return 'both' end
    delayed = delayed + 1
  else
    if is_past_both and delayed > policy.max_len then return 'both' end
    if live >= policy.max_len then return line and 'ruled' or 'stream' end
    live = live + 1
  end
  if limit then line_lengths[line] = line_lengths[line] + 1 end
end
