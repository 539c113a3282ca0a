-- One step in writing back a view of a lost era. What was set or removed since the loss stays so. Any number of
-- instances may do this at once, and where their views differ the newest wins.
--   lost, count, past    the view's era, how many of its changes it has, and the eras before it
--   into                 the era that the first step found
--   new_era, settings,
--   is_paused            for the first step
--   things               each with name and text ('' if it was removed); a schedule with message and next_at
--   is_last
-- Returns a `Restoring`.

-- The deletion comes first, which lets the rest through at maxmemory.
call('HDEL', keys.schedules, '')
local token, era = open_era()
local count = request.count
era.restored = era.restored or {}
-- The counts of the views: the oldest and the newest that have begun, and the newest that is done.
local views = era.restored[request.lost] or { oldest = count, newest = count }
-- Once changes are forgotten, nothing tells what was removed on purpose.
local is_done = views.done and (views.done >= count or era.is_cut) or string.find(era.past or '', request.lost, 1, true)
if is_done or token ~= (request.into or token) then return cmsgpack.pack({ era = token, is_over = true }) end

era.restored[request.lost] = views
views.oldest, views.newest = math.min(views.oldest, count), math.max(views.newest, count)
local is_newest = count == views.newest
local may_replace = is_newest and views.oldest < count and not era.is_cut
local reply = { era = token, may_replace = may_replace, changed = {} }

if not request.into then
  if is_newest then views.settings = request.settings end
  reply.settings = views.settings
  for _, name in ipairs(call('ZRANGE', keys.era_changes, '0', '-1')) do
    reply.changed[#reply.changed + 1] = string.match(name, '^c(.*)')
  end
  if is_newest and not call('ZSCORE', keys.era_changes, 'p') then
    if request.is_paused then call('SET', keys.paused, '1') elseif may_replace then call('UNLINK', keys.paused) end
  end
end

local function put(key, id, text)
  if text == '' then call('HDEL', key, id) else call('HSET', key, id, text) end
end

for _, thing in ipairs(request.things) do
  local is_schedule, id = string.sub(thing.name, 1, 1) == 's', string.sub(thing.name, 2)
  local hash = is_schedule and keys.schedules or keys.group_settings
  local stored = call('HGET', hash, id)
  if (may_replace or not stored) and not call('ZSCORE', keys.era_changes, thing.name) then
    if is_schedule then
      if not thing.next_at then
        call('ZREM', keys.schedule_times, id)
      elseif stored ~= thing.text then
        call('ZADD', keys.schedule_times, thing.next_at, id)
      end
      if thing.text == '' then call('HDEL', keys.schedule_runs, id) end
      put(keys.schedule_messages, id, attachments[thing.message])
    end
    put(hash, id, thing.text)
  end
end

if request.is_last then
  views.done = count
  if is_newest then views.settings = nil end
  -- The last eight or so.
  era.past = string.sub((era.past or '') .. request.past, -8 * 17)
  -- None of this is in `era_changes`, so all must read it anew.
  era.count, era.floor = era.count + 1, era.count + 1
  notify('settings')
end
save_era(token, era)
return cmsgpack.pack(reply)
