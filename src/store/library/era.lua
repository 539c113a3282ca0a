-- An era is the time for which Redis has kept a channel's settings, schedules and pause. Its key outlives them, so
-- only a loss takes it away. It holds a random token, a space, and as JSON:
--   count     of changes
--   floor     a view from before this count can not catch up by `era_changes`
--   is_cut    `era_changes` no longer has all that was changed in this era
--   restored  by a lost era's token, as `restore/restore.lua` has it
--   past      the tokens of the eras before those
-- `era_changes` has the count at which a thing was last set or removed, by its name: 'p' for the pause, or 'c', 'g'
-- or 's' and then a setting of the channel, a group or a schedule.

local function era_in(text)
  local token, json = string.match(text or '', '^(%x+) (.*)')
  if not token then return nil end
  local era = decoded(json)
  era.count, era.floor = tonumber(era.count) or 0, tonumber(era.floor) or 0
  return token, era
end

local function save_era(token, era)
  call('SET', keys.era, token .. ' ' .. cjson.encode(era))
end

-- Begins one if there is none, with the request's `new_era` as its token.
local function open_era()
  local token, era = era_in(call('MGET', keys.era)[1])
  if token then return token, era end
  era = { count = 0, floor = 0 }
  save_era(request.new_era, era)
  call('UNLINK', keys.era_changes)
  return request.new_era, era
end

-- A removal that finds nothing counts too: what it means may be lost, and about to be restored.
local function note_change(name)
  local token, era = open_era()
  era.count = era.count + 1
  call('ZADD', keys.era_changes, sprintf('%.0f', era.count), name)
  if call('ZCARD', keys.era_changes) > 4 * MAX_ENTRIES then
    local oldest = call('ZRANGE', keys.era_changes, '0', '0', 'WITHSCORES')
    call('ZREM', keys.era_changes, oldest[1])
    era.floor, era.is_cut = math.max(era.floor, tonumber(oldest[2])), true
  end
  save_era(token, era)
  notify('era')
end
