-- Gives a channel permits of a shared limit, as far as the rate and the other channels allow. Permits go in rounds, in
-- which each channel that waits gets one. A channel has one place in the queue, however many consumers ask for it.
--   channel, wanted  who asks, and for how many
--   token            for `give_back.lua`
--   version          of the consumer's copy
--   trip_ms          the consumer's round trip
--   lateness_ms      the further time that it needs to start a message
-- Returns a `Grant`, or nothing if the limit is missing or older than the copy.

-- A permit is given this long before its time, so that the round trips to get it do not slow the rate. It is at most
-- a gap, or a channel with many consumers would take the turns of one that is about to ask.
local LEAD_MS = 20
-- From asking to the start: this request and the one that takes the message, with a little to spare.
local start_ms = 2.1 * request.trip_ms
-- Those two and a trial come before it can ask again.
local return_ms = 3 * request.trip_ms

local rate = Shared.rate()
if not rate or (state.version or 0) < request.version then return end
local now = Clock.monotonic()
if state.rest and state.rest <= now then state.rest, state.rested = nil end

local queue, own, place = {}, { channel = request.channel, round = state.round or 0 }, math.huge
for _, each in ipairs(state.queue or {}) do
  if each.back_by < now then each.wanted = 0 end
  -- One that wants nothing is remembered only so that it gets no second permit in this round.
  local stays = each.wanted > 0 or each.round > (state.round or 0)
  if stays and each.channel == request.channel then
    own, place = each, #queue
  elseif stays then
    queue[#queue + 1] = each
  end
end

-- No start can come sooner than a round trip from now, so that trip is no lateness.
local soonest = now + request.trip_ms
local pace = Limits.open_pace(Lines.CHANNEL, rate, soonest)
local skipped_ms = math.max(pace.next_start - Limits.open_pace(Lines.CHANNEL, rate, now).next_start, 0)

-- Nobody waits for a channel whose link is too slow to bring it back for the next start. It goes first when it comes.
local is_away = {}
for at, other in ipairs(queue) do
  is_away[at] = (other.away_until or 0) > math.max(pace.next_start - pace.early, now) + LEAD_MS
end

-- How many permits of the others come before ours of this round. A channel keeps its place from round to round, so
-- this also tells when to come back.
local function ahead_in(round)
  local count = 0
  for at, other in ipairs(queue) do
    local wanted = is_away[at] and 0 or other.wanted
    count = count + math.min(math.max(round - other.round + (at <= place and 1 or 0), 0), wanted)
  end
  return count
end

local function opens_at()
  return math.max(pace.next_start - pace.early - math.min(LEAD_MS, pace.gap) - return_ms, state.rest or 0, now)
end

-- At a high rate, the permits of a few milliseconds go together, at the time of the last.
local together_ms = pace.slack / 2
local due = opens_at() > now and 0 or Limits.starts_due(pace, math.max(pace.next_start - pace.early + together_ms, soonest))
local within, after_ms = {}, 0
while #within < request.wanted and #within + ahead_in(own.round) < due do
  after_ms = math.max(pace.next_start - pace.early - soonest, 0)
  within[#within + 1] = Limits.count_start(pace)
  state.round, own.round = math.max(state.round or 0, own.round), own.round + 1
end
if within[1] then
  -- A start that may be late keeps the next away for as long. The channel pays for that with its own next turns.
  local longer_ms = math.max(after_ms + start_ms - within[1], 0)
  for at = 1, #within do within[at] = within[at] + longer_ms end
  local extra_ms = longer_ms + request.lateness_ms
  local owed = (own.owed or 0) + (skipped_ms + extra_ms) / pace.gap
  own.round, own.owed, pace.next_start = own.round + math.floor(owed), owed % 1, pace.next_start + extra_ms
  Limits.write_pace(pace)
  state.last = { token = request.token, count = #within, extra_ms = extra_ms }
  -- The turns that a channel has missed are not saved up.
  for at, other in ipairs(queue) do
    if is_away[at] then other.round = math.max(other.round, state.round - 1) end
  end
end

local grant = { copy = Shared.copy(), within = within, after_ms = after_ms }
own.wanted, own.back_by, own.away_until = request.wanted - #within, now, soonest + after_ms + return_ms
-- One more than it can get, so that a channel with a backlog goes on waiting.
grant.worth_asking = math.floor((together_ms + (own.wanted > 0 and 0 or pace.early)) / pace.gap) + 2
if own.wanted > 0 then
  -- Its trial has stopped counting there.
  if request.wanted >= grant.worth_asking then own.wanted = MAX_ENTRIES end
  -- Under a slow rate it comes early, in case those ahead of it do not.
  grant.wait_ms = math.max(math.ceil(opens_at() - now + ahead_in(own.round) * math.min(pace.gap, Shared.GRACE_MS)), 1)
  own.back_by = now + math.max(grant.wait_ms, after_ms) + return_ms + Shared.GRACE_MS
end
table.insert(queue, math.min(place, #queue) + 1, own)
state.queue = queue
Writes.save_state()
Writes.commit()
return cmsgpack.pack(grant)
