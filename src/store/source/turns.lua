-- Gives a consumer its next turns, as far as the limits allow. Entries of the stream take part too, one to a turn, and
-- become active as if they were read. This file counts the room, and `choose.lua` and `give.lua` go on from there.
--   consumer        who takes them
--   free, count     how many it can start now, and how many it wants with its read-ahead
--   turn_length     the most messages of a group in one turn
--   max_bytes       of the reply, which only a lone message may pass
--   lateness_ms     the further time that it needs to start a message under a rate
--   alarm           the time at which it was told to ask again
--   is_plains_turn  whether an entry of the stream goes before the next group's turn
--   generation      of the settings that it knows, if it knows any
--   is_unsure       a consumer group may be missing
--   batch           for a consumer that takes batches; see `library/batches.lua`
--   permits         what a shared limit has answered; see `store/limit`
--   trial_count     under a shared limit, the most permits that it is worth asking for
-- Returns an `Admission`, the tickets and bodies of the messages from lines, and the entries from the stream.

-- The consumer treats this like a lost consumer group: it restores the settings and asks again.
if request.generation and Generation.parse(stored_generation) ~= request.generation then
  return redis.error_reply('NOGROUP the settings of the channel were lost')
end

-- Only at the end is it known whether this consumer leaves anything for another.
Bell.set_muted(true)
local limit = type(settings.limit) == 'string' and settings.limit or nil
-- An earlier release does not know the setting, and switches turns off.
if limit and not state.uses_turns then Turns.enable() end
local admission = { uses_turns = state.uses_turns, revision = state.revision }
if not state.uses_turns then return { cmsgpack.pack(admission) } end
if request.is_unsure then
  for _, stream in ipairs({ keys.stream, keys.turns, keys.bell }) do Streams.create_group(stream) end
end

local channel, groups = Limits.of(Lines.CHANNEL), Limits.of_groups()
local has_plain = call('XLEN', keys.stream) > 0
local plain = (has_plain or channel.concurrency) and Streams.consumer_group(keys.stream)
local active = channel.concurrency and plain.active + call('HLEN', keys.active) or 0
-- A limit counts what is given, so nothing under it may be read ahead.
local is_limited = (channel.concurrency or channel.rate or limit or groups.rate or groups.concurrency > 1) and true
local count = is_limited and request.free or request.count
count = math.min(count, MAX_ENTRIES, (channel.concurrency or math.huge) - active)
local batch = request.batch
local turn_length = (batch or channel.concurrency or channel.rate or limit) and 1 or request.turn_length

if state.rest and state.rest <= Clock.monotonic() then
  state.rest = nil
  Writes.save_state()
end
if state.rest then count = 0 end
if call('EXISTS', keys.resting) == 1 then
  local rested = call('ZRANGEBYSCORE', keys.resting, '-inf', Clock.monotonic() .. '', 'LIMIT', '0', MAX_ENTRIES .. '')
  for _, line in ipairs(rested) do
    Writes.add('ZREM', keys.resting, line)
    Ready.wake(line, true)
  end
  Writes.commit()
end

-- Under a shared limit, each start needs a permit: the time within which it must happen. A request with none is a
-- trial, which gives nothing and tells how many it could have given. So no permit is taken for a message that can not start.
local permits, is_trial
if limit then
  local answer = request.permits and request.permits.limit == limit and request.permits
  if answer and (answer.wait_ms or (state.permit_at or 0) <= Clock.monotonic()) then
    state.permit_at = answer.wait_ms and Clock.monotonic() + answer.wait_ms
    Writes.save_state()
    -- A trial commits nothing later.
    Writes.commit()
  end
  permits = answer and answer.within[1] and answer.within
  is_trial = not permits and (state.permit_at or 0) <= Clock.monotonic()
  count = math.min(count, permits and #permits or is_trial and (request.trial_count or count) or 0)
  admission.limit = limit
end

local paces = {}

local function is_allowed(pace)
  return not pace or Limits.starts_due(pace, Clock.monotonic()) > 0
end

-- Returns the time within which the handler must start.
local function count_start(pace, within)
  if not pace then return within end
  if not pace.is_used then pace.is_used, paces[#paces + 1] = true, pace end
  return math.min(within or math.huge, Limits.count_start(pace))
end

local channel_pace = channel.rate and Limits.open_pace(Lines.CHANNEL, channel.rate, Clock.monotonic())
local is_full, is_plains_turn = count <= 0 or not is_allowed(channel_pace), request.is_plains_turn
local max_bytes, last_given = math.min(request.max_bytes, MAX_BYTES), plain and plain.last_read
