-- Forgets things when their time is up. Hosted Redis evicts keys that have a time to live, so none is used. Instead the
-- sorted set `expiries` has, by time:
--   r  and a token in `receipts`
--   o  and a key in `outcomes`
--   n  and a member of `names`
--   l  and a line in `rates`
-- A script that adds to it also calls `sweep` for a few, and upkeep does the rest.

-- Returns its size.
local function forget_outcome(key)
  local outcome = call('HGET', keys.outcomes, key)
  local kept = outcome and unpacked(outcome)
  if kept then Names.write(false, key, kept) end
  if kept and kept.steps then Steps.forget(Steps.stem(key, kept.steps), kept.steps.count or 0, 0, 0, 0) end
  Writes.add('HDEL', keys.outcomes, key)
  Writes.add('ZREM', keys.expiries, 'o' .. key)
  return #(outcome or '')
end

-- For a caller's id that is used again, since an id names its latest message.
function Expiries.forget_outcomes_of(id)
  for _, suffix in ipairs(Names.suffixes('i', id, '8')) do
    if sub(suffix, 1, 1) == 'b' then Budget.spend_bytes(forget_outcome(sub(suffix, 2))) end
  end
end

local INBOX_WAIT_MS = 5000
local inbox_since

local function is_needed_by_inbox(dedupe_name)
  if not inbox_since then
    local first = redis.pcall('XRANGE', keys.inbox, '-', '+', 'COUNT', '1')[1]
    inbox_since = first and Ids.time(first[1]) + clock_offset or math.huge
  end
  return inbox_since < (Ids.time(Names.suffix_of(dedupe_name)) or 0)
end

-- The real end may be later than `expiries` says: a receipt may have been prolonged, a rate lowered, or an entry that
-- was added within a dedupe key's time be still in the inbox.
local function ending_of(kind, name)
  if kind == 'n' then return is_needed_by_inbox(name) and Clock.now() + INBOX_WAIT_MS end
  if kind == 'r' then return (Ids.time(call('HGET', keys.receipts, name) or '') or 0) + clock_offset end
  local rate = kind == 'l' and Limits.of(name).rate
  return rate and math.ceil(Limits.pace(name, rate).next_start - (state.skew or 0))
end

-- Forgets up to `limit` things. Returns whether there may be more.
function Expiries.sweep(limit)
  local expired, bytes = call('ZRANGEBYSCORE', keys.expiries, '-inf', Clock.now() .. '', 'LIMIT', '0', limit .. ''), 0
  for _, member in ipairs(expired) do
    local kind, name = sub(member, 1, 1), sub(member, 2)
    local ending = ending_of(kind, name)
    if ending and ending > Clock.now() then
      Writes.add('ZADD', keys.expiries, ending .. '', member)
    elseif kind == 'o' then
      bytes = bytes + forget_outcome(name)
    elseif kind == 'n' then
      Writes.add('ZREM', keys.expiries, member)
      Writes.add('ZREM', keys.names, name)
    else
      Writes.add('ZREM', keys.expiries, member)
      Writes.add('HDEL', kind == 'r' and keys.receipts or keys.rates, name)
    end
    if bytes >= MAX_BYTES then return true end
  end
  return #expired == limit
end
