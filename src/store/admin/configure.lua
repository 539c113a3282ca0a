-- Replaces the settings of the channel or of one group, unless another has changed them meanwhile.
--   group    the group, if any
--   as_seen  the text that was read, or ''
--   text     the new one, or '' for none
--   names    of the settings that the caller has set or removed
--   new_era  for `note_change`
-- Returns 'done' or 'changed'.

local group, text = request.group, request.text

return once(function()
  -- Fails when the name belongs to a key of another type.
  call('XLEN', keys.stream)
  local stored = group and call('HGET', keys.group_settings, group) or not group and call('GET', keys.settings)
  if (stored or '') ~= request.as_seen then return 'changed' end
  local before, after = decoded(stored or ''), decoded(text)
  if not group and has_channel_limits(after) then become_ruled() end
  if group then note_change('g' .. group) end
  for _, name in ipairs(group and {} or request.names) do note_change('c' .. name) end
  -- What an old rate has put off would else wait for that rate's next start.
  local inherited = group and type(settings.groups) == 'table' and rate_in(settings.groups) or {}
  local function has_new_rate(old, new)
    local old_rate = type(old) == 'table' and rate_in(old) or inherited
    local new_rate = type(new) == 'table' and rate_in(new) or inherited
    return old_rate.max ~= new_rate.max or old_rate.per ~= new_rate.per
  end
  if has_new_rate(before, after) then call('ZREM', keys.rate_times, group and line_named(group) or '') end
  -- A rate that stays must not get another burst. Where one may be a group's own, admission cuts the waits short.
  if has_new_rate(before.groups, after.groups) and call('EXISTS', keys.group_settings) == 0 then
    local of_channel = call('EXISTS', keys.rate_times) == 1 and call('ZSCORE', keys.rate_times, '')
    call('UNLINK', keys.rate_times)
    if of_channel then call('ZADD', keys.rate_times, of_channel, '') end
  end
  if group then
    if text == '' then call('HDEL', keys.group_settings, group) else call('HSET', keys.group_settings, group, text) end
  elseif text == '' then
    call('UNLINK', keys.settings)
  else
    call('SET', keys.settings, text)
  end
  if group and is_ruled then make_ready(line_named(group)) end
  if not group then end_if_unused(after) end
  notify('settings')
  return 'done'
end)
