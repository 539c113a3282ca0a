-- The second look at leases of turns: ends those that nobody has renewed since the first. Their messages go back to
-- their places, but for suspects, which stay until somebody can start one.
--   consumer       who looks
--   entries        each with id, owner (an attachment), count (its deliveries) and min_idle_ms
--   suspects       the least and the most deliveries of one
--   takes_suspect  it can start one
-- Returns a `Recovered`, and the spot and body of the suspect that it takes.

local recovered, spot, body = { results = {}, count = 0 }, nil, nil

local function take_over(message)
  change_fields(message, after_crash(message))
  store_body(message)
  recovered.lease = new_lease(request.consumer, { message.key })
  write('HSET', keys.active, message.key, active_of(turn_id(recovered.lease, 0), message.turn, message.record.line))
  spot, body = spot_of(message.key, message.record), cmsgpack.pack(message.fields)
end

-- Otherwise a suspect must wait for a turn too.
local function may_start_at_once(line)
  if state.rest or limits_of(CHANNEL).rate or limits_of(line).rate then return false end
  return count_members(line, 'h', 'r') + count_members(line, 's', 't') == 0
end

local function recover(lease)
  local result = entry_fields(keys.turns, lease) and 'ended' or 'deleted'
  for _, message in ipairs(messages_under(lease)) do
    local deliveries = crashes_of(fields_of(message) or {}) + 2
    local is_suspect = message.fields and deliveries >= request.suspects[1] and deliveries <= request.suspects[2]
    if not is_suspect or is_cancelled(message.id) or not may_start_at_once(message.record.line) then
      release(message, after_crash(message))
      recovered.count = recovered.count + 1
    elseif request.takes_suspect and not spot then
      take_over(message)
    else
      result = 'suspects'
    end
    spend(message.fields)
  end
  if result ~= 'suspects' then drop_lease(lease) end
  return result
end

for at, entry in ipairs(request.entries) do
  if not has_budget() then break end
  local delivery = held_by(keys.turns, entry.id, attachments[entry.owner], entry.count)
  recovered.results[at] = delivery and delivery.idle_ms >= entry.min_idle_ms and recover(entry.id) or 'kept'
  spend()
end
commit()
return { cmsgpack.pack(recovered), spot, body }
