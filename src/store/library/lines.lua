-- Names and reads lines. A message with a group or a priority waits in a line: its group's, or the one for the
-- ungrouped messages of its priority.
--
-- The sorted set `lines` has them all, in the order of its members' text. A member is a line's name and then one of:
--   h  and the key of a dead letter that holds the group. CHANNEL with that key is a member too, for counting.
--   p  the group is paused
--   r  and the id of a turn that is under way; or p and the key of a parked message, which counts as one
--   s  and the end of a rest
--   w  and a message's ticket
-- So a line's first member tells whether it may go on.
--
-- A ticket is `<place><d or w><priority> <size> <key>`, with 'd' for a delayed message. The key is left out if it is
-- the same as the place.

Lines.UNGROUPED = '0000'
-- Stands for the whole channel where a line's name is expected.
Lines.CHANNEL = '!'
Lines.MAX_PRIORITY = 1000
Lines.PARKED = 'rp'

-- Nil for a message that needs no line. A group's length comes first, so that no line's name begins with another's.
function Lines.name(group, priority)
  if group and #group > 0 and #group <= 1024 then return sprintf('%04d', #group) .. group end
  return priority and Lines.UNGROUPED .. sprintf('%04d', Lines.MAX_PRIORITY - priority)
end

-- Returns the line of a message with these fields, and its priority unless that is 0.
function Lines.for_fields(fields)
  local priority = tonumber(Fields.get(fields, 'queuePriority') or 0) or 0
  priority = priority % 1 == 0 and math.abs(priority) <= Lines.MAX_PRIORITY and priority ~= 0 and priority or nil
  return Lines.name(Fields.get(fields, 'queueGroup'), priority), priority
end

function Lines.is_group(line)
  return sub(line, 1, 4) ~= Lines.UNGROUPED
end

function Lines.group_of(line)
  if Lines.is_group(line) then return sub(line, 5) end
end

-- The line's members from the letter `from` up to, but not including, the letter `to`.
function Lines.members(line, from, to, limit)
  return call('ZRANGEBYLEX', keys.lines, '[' .. line .. from, '(' .. line .. to, 'LIMIT', '0', limit)
end

function Lines.count(line, from, to)
  return call('ZLEXCOUNT', keys.lines, '[' .. line .. from, '(' .. line .. to)
end

-- The member's letter.
function Lines.kind_of(line, member)
  return member and sub(member, #line + 1, #line + 1)
end

-- The first line after this one, or without one the first of all.
function Lines.after(line)
  local member = call('ZRANGEBYLEX', keys.lines, line and '[' .. line .. 'x' or '[0', '+', 'LIMIT', '0', '1')[1]
  local length = member and tonumber(sub(member, 1, 4))
  return length and sub(member, 1, 4 + (length == 0 and 4 or length))
end

-- The part of a ticket between its place and its key.
function Lines.details(is_delayed, priority, size)
  return sprintf(is_delayed and 'd%d %d ' or 'w%d %d ', priority or 0, size)
end

-- The reverse: returns 'd' or 'w', and the priority and size as text.
function Lines.details_in(line, member)
  return match(member, '^(.)(%S+) (%d+)', #line + 2 + Ids.LENGTH)
end

function Lines.ticket(key, record)
  local details = Lines.details(record.due, record.priority, record.size)
  return record.place and record.place .. details .. key or key .. details
end

-- Returns the message's key, and its member of `waiting`.
function Lines.key_in_ticket(ticket)
  local place = sub(ticket, 1, Ids.LENGTH)
  if string.byte(ticket, -1) == 32 then return place, place end
  local key = match(ticket, '^%S+ %d+ (.*)')
  return key, place .. key
end

function Lines.key_in_member(line, member)
  return (Lines.key_in_ticket(sub(member, #line + 2)))
end

-- Returns the members of the line's first messages, how many more turns it may have, and the end of its rest.
-- Returns nothing if the line is empty, held, paused or has all the turns that it may.
function Lines.head(line, limits, count)
  local found, permits = Lines.members(line, '', 'x', count), limits.concurrency
  local kind = Lines.kind_of(line, found[1])
  if kind == 'r' then
    permits = permits > 1 and permits - Lines.count(line, 'r', 's') or 0
    found = permits > 0 and Lines.members(line, 's', 'x', count) or {}
    kind = Lines.kind_of(line, found[1])
  end
  if kind == 's' then return Lines.members(line, 'w', 'x', count), permits, tonumber(sub(found[1], #line + 2)) or 0 end
  if kind == 'w' then return found, permits end
end
