-- The limits of the channel and of each line.

local UNGROUPED = '0000'
-- Stands for the whole channel where a line's name would.
local CHANNEL = '!'

local function positive(value)
  return type(value) == 'number' and value > 0 and value or nil
end

local function limits_in(stored, others)
  local rate = stored.rate
  return {
    concurrency = positive(stored.concurrency) or others.concurrency,
    rate = type(rate) == 'table' and positive(rate.max) and positive(rate.per) and rate or others.rate,
    max_len = positive(stored.maxLen) or others.max_len,
    holds_on_dead = stored.onDead == 'hold' or others.holds_on_dead,
  }
end

local function has_channel_limits(stored)
  local limits = limits_in(stored, {})
  return limits.concurrency or limits.rate
end

local group_limits, has_overrides
local NO_LIMITS = { concurrency = math.huge }

local function limits_of_groups()
  group_limits = group_limits or limits_in(type(settings.groups) == 'table' and settings.groups or {}, { concurrency = 1 })
  return group_limits
end

local function is_group(line)
  return sub(line, 1, 4) ~= UNGROUPED
end

local function group_of(line)
  if is_group(line) then return sub(line, 5) end
end

local function limits_of(line)
  if line == CHANNEL then return limits_in(settings, {}) end
  if not is_group(line) then return NO_LIMITS end
  if has_overrides == nil then has_overrides = call('EXISTS', keys.group_settings) == 1 end
  local own = has_overrides and call('HGET', keys.group_settings, group_of(line))
  return own and limits_in(decoded(own), limits_of_groups()) or group_limits or limits_of_groups()
end

-- A rate is GCRA. What is stored is a time, and how many starts were owed then, so a new rate takes over the debt.
-- A start may be late by the slack and one gap, and the gaps are longer for it, so that no window has too many.
local function pace_of(line, rate)
  local slack = math.max(math.min(rate.per / 100, 20), 2)
  local gap, at, debt = (rate.per + slack) / rate.max, match(call('HGET', keys.rates, line) or '', '^(%d+) (%S+)$')
  local next_start = at and at + (tonumber(debt) or 0) * gap or 0
  -- Times since 1970 are exact to less than the last term, which must not cost a burst its last start.
  return { line = line, gap = gap, slack = slack, next_start = next_start, early = ((positive(rate.burst) or 1) - 1) * gap + 0.01 }
end

local function save_pace(pace)
  write('HSET', keys.rates, pace.line, steady() .. ' ' .. (pace.next_start - steady()) / pace.gap)
  write('ZADD', keys.expiries, math.ceil(now() + pace.next_start - steady() + pace.slack) .. '', 'l' .. pace.line)
end

-- When the channel may next start a message, by the steady clock: 0 for now, and nil if no time will bring that.
local function next_start(has_unread, held)
  local limits = limits_of(CHANNEL)
  if limits.concurrency and held >= limits.concurrency then return nil end
  local start = (has_unread or call('EXISTS', keys.ready) == 1) and 0
    or tonumber(call('ZRANGE', keys.resting, '0', '0', 'WITHSCORES')[2] or '')
  if not start then return state.rest end
  local pace = limits.rate and pace_of(CHANNEL, limits.rate)
  return math.ceil(math.max(start, state.rest or 0, pace and pace.next_start - pace.early or 0))
end
