-- Hosted Redis evicts keys that have a time to live. So what is to be forgotten stands in `expiries` by its time, as:
--   r  and a token in `receipts`
--   o  and a key in `outcomes`
--   n  and a member of `names`
--   l  and a line in `rates`
-- Whoever adds to it also forgets a few, and upkeep does the rest.

local function remember(token, text, life_ms)
  local ending = now() + life_ms .. ''
  write('HSET', keys.receipts, token, ending .. ' ' .. text)
  write('ZADD', keys.expiries, ending, 'r' .. token)
end

local function remembered(token)
  return match(call('HGET', keys.receipts, token) or '', '^%d+ (.*)')
end

local function forget_outcome(key)
  local outcome = call('HGET', keys.outcomes, key)
  if outcome then write_names(false, key, unpacked(outcome)) end
  write('HDEL', keys.outcomes, key)
  write('ZREM', keys.expiries, 'o' .. key)
  bytes_left = bytes_left - #(outcome or '')
end

-- A receipt may have been prolonged since, and a rate lowered.
local function ending_of(kind, name)
  if kind == 'r' then return time_of(call('HGET', keys.receipts, name) or '0') end
  local rate = kind == 'l' and limits_of(name).rate
  return rate and math.ceil(pace_of(name, rate).next_start - (state.skew or 0))
end

-- Returns whether there may be more.
local function forget_expired(limit)
  local expired, bytes_before = call('ZRANGEBYSCORE', keys.expiries, '-inf', now() .. '', 'LIMIT', '0', limit .. ''), bytes_left
  for _, member in ipairs(expired) do
    local kind, name = sub(member, 1, 1), sub(member, 2)
    local ending = ending_of(kind, name)
    if ending and ending > now() then
      write('ZADD', keys.expiries, ending .. '', member)
    elseif kind == 'o' then
      forget_outcome(name)
    else
      write('ZREM', keys.expiries, member)
      if kind == 'n' then write('ZREM', keys.names, name) else write('HDEL', kind == 'r' and keys.receipts or keys.rates, name) end
    end
    if bytes_left <= 0 then break end
  end
  local has_more = #expired == limit or bytes_left <= 0
  bytes_left = bytes_before
  return has_more
end

-- Runs `act` unless this request has run before, and gives the same reply either way. `act` returns a string, and
-- what it has not committed is committed with the receipt.
local function once(act)
  load_state()
  local stored = call('HGET', keys.receipts, receipt.token)
  local sequence, reply = match(stored or '', '^%d+ (%d+) (.*)')
  if sequence and tonumber(sequence) >= receipt.sequence then
    -- A write, so that a WAIT on this connection covers what the first run stored.
    write('HSET', keys.receipts, receipt.token, stored)
  else
    now()
    if not stored then forget_expired(8) end
    rehearse('HSET', keys.receipts)
    rehearse('ZADD', keys.expiries)
    reply = act()
    remember(receipt.token, receipt.sequence .. ' ' .. reply, receipt.life_ms)
  end
  commit()
  return reply
end
