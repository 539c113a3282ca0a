-- What `source/turns.lua` asks on behalf of a consumer that takes batches. Such a consumer gets many messages of a group
-- at once, and each is a turn of its own. So each is settled like any other, and the last one frees the group.
--
-- Its request has a `batch`, with:
--   size           the most messages that a line gives in a row
--   most           if each line is a batch of its own: how many may give
--   wait_ms        in that case, how long a group's first message waits here for a full batch
--   suspects_from  the deliveries that make a suspect
--   held           groups of which it has too few: each with the count of those, and the id and key of the last

-- A consumer with other options may take over, so a group that gathers is looked at again after this long.
local MAX_GATHER_MS = 60000

-- Whether the consumer still has all of the group's active messages, and nothing stops the group.
function Batches.may_add(line, held)
  local active = call('HGET', keys.active, held.key)
  return active and sub(active, 1, Ids.IN_TURN_LENGTH) == held.id and not state.rest
    and Lines.count(line, 'r', 's') == held.count and Lines.count(line, '', 'w') == held.count
end

-- The time, by the monotonic clock, until which a group with this first member waits for more messages.
function Batches.gathers_until(line, member, batch)
  if not (batch.wait_ms and member and Lines.is_group(line)) then return nil end
  local left = math.min(Ids.time(sub(member, #line + 2)) + batch.wait_ms - Ids.now(), MAX_GATHER_MS)
  -- Delayed messages have the places of their due times.
  local later = 'w' .. Ids.now() + 1
  local size = math.min(batch.size, Limits.of(Lines.CHANNEL).concurrency or math.huge)
  return left > 0 and Lines.count(line, 'w', later) < size and Clock.monotonic() + left or nil
end

-- A suspect runs alone, so it would be a waste to give any message with it.
function Batches.is_suspect(line, member, batch)
  local key = member and Lines.key_in_member(line, member)
  local record = key and Find.record(key)
  local fields = record and Messages.fields(Messages.with_body(key, record))
  return fields and Fields.crashes(fields) + 1 >= batch.suspects_from
end
