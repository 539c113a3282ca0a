-- Writes the successes of messages that may have records or turns, and ends leases of turns.
--   ids, keys                of the messages
--   outcomes                 by the same places, for those that are kept
--   next_ids, spots, epochs  by the same places: the next message in the turn, and the epoch of that turn
--   ended                    leases under which the consumer holds nothing any more
--   is_taking                its request for turns follows, so no other need be woken
-- Returns a `Confirmation`.

local ids, message_keys, outcomes, next_ids, spots = request.ids, request.keys, request.outcomes, request.next_ids, request.spots
local records = ids[1] and call('HMGET', keys.records, unpack(message_keys))
local actives = ids[1] and call('HMGET', keys.active, unpack(message_keys))
local going_on, epoch, epochs = {}, state.epoch or 0, request.epochs

-- The short cut, for bare messages: they have no name to free and no outcome to keep.
local others, freed, done_ids, done_keys, left_lines, left_waiting, held_next, turns_ended = {}, {}, {}, {}, {}, {}, {}, {}
local done_count, going_count = 0, 0
for at, id in ipairs(ids) do
  local active = actives[at]
  if records[at] or outcomes[at] or not active or sub(active, 1, TURN_ID_LENGTH) ~= id then
    others[#others + 1] = at
  else
    local line, spot = sub(active, LINE_IN_ACTIVE), spots[at]
    done_count = done_count + 1
    done_ids[done_count], done_keys[done_count] = id, message_keys[at]
    if spot and epochs[at] == epoch then
      going_count = going_count + 1
      going_on[going_count], left_lines[going_count] = at, line .. 'w' .. spot
      held_next[2 * going_count - 1], left_waiting[going_count] = key_at(spot)
      held_next[2 * going_count] = next_ids[at] .. sub(active, TURN_ID_LENGTH + 1)
    elseif is_group(line) then
      freed[#freed + 1], turns_ended[#freed + 1] = line, line .. 'r' .. sub(active, TURN_ID_LENGTH + 1, 2 * TURN_ID_LENGTH)
    end
  end
end

-- Whichever of these fails, no message has left its place too early, and the same request does the rest.
if done_count > 0 then
  call('HDEL', keys.cancelled, unpack(done_ids))
  if going_count > 0 then
    call('HSET', keys.active, unpack(held_next))
    call('ZREM', keys.waiting, unpack(left_waiting))
    call('ZREM', keys.lines, unpack(left_lines))
  end
  if freed[1] then call('ZREM', keys.lines, unpack(turns_ended)) end
  call('HDEL', keys.bodies, unpack(done_keys))
  call('HDEL', keys.active, unpack(done_keys))
end
if not (others[1] or freed[1] or request.ended[1] or settings.concurrency) then return cmsgpack.pack({ going_on, epoch, false }) end

--- The rest of the library is made only here.

local place_before = state.place
is_ringing = request.is_taking
for _, line in ipairs(freed) do wake(line) end
if done_count > 0 and settings.concurrency then ring() end

-- It needs no fence: the work is done, whoever holds the entry now. But a late success must not end a message that has
-- moved on, or take the place of its outcome.
local function succeed_in_stream(id, key, record, outcome)
  local has_ended = not record and key == id and outcome and call('HGET', keys.outcomes, key)
  if has_ended or record and record.entry ~= id or not record and key ~= id and not entry_fields(keys.stream, id) then
    write('XACK', keys.stream, id)
    write('XDEL', keys.stream, id)
  else
    finish({ key = key, record = record or { entry = id }, place = 'active', id = id }, outcome)
  end
end

-- Returns whether the turn goes on.
local function succeed_in_turn(at, key, record, active)
  -- The fence, without which a late success would free a group under its next holder.
  if not active or sub(active, 1, TURN_ID_LENGTH) ~= ids[at] then
    -- It may have been written before, and the reply lost.
    return spots[at] and sub(call('HGET', keys.active, (key_at(spots[at]))) or '', 1, TURN_ID_LENGTH) == next_ids[at]
  end
  local message = with_body(key, record or {}, active)
  message.keeps_turn = spots[at] and epochs[at] == epoch
  finish(message, outcomes[at])
  if message.keeps_turn then hold(message.record.line, spots[at], next_ids[at], message.turn) end
  return message.keeps_turn
end

for _, at in ipairs(others) do
  local key, record = message_keys[at], records[at] and unpacked(records[at])
  if not is_turn_id(ids[at]) then
    succeed_in_stream(ids[at], key, record, outcomes[at])
  elseif succeed_in_turn(at, key, record, actives[at]) then
    going_on[#going_on + 1] = at
  end
end
commit()
if others[1] then table.sort(going_on) end

for _, lease in ipairs(request.ended) do
  -- There are some only if a reply was lost.
  for _, message in ipairs(messages_under(lease)) do release(message) end
  drop_lease(lease)
end
if next(outcomes) then after_commit(function() forget_expired(#ids + 1) end) end
commit()
return cmsgpack.pack({ going_on, epoch, state.place ~= place_before })
