-- Stands before a script that must not run on data of another format. `format` has the format's number, and for a
-- channel that has had an older one, how far its stream and its dead letters have been walked.

local function has_older_keys()
  return call('EXISTS', keys.old_delayed, keys.old_ruled_mark, keys.old_stream_ids, keys.old_dead_ids, keys.old_progress) > 0
end

local format = tonumber(match(stored_format or '', '^%d+') or '')
if format and format > FORMAT then return redis.error_reply('NEWERFORMAT ' .. format) end
if not is_insisted then
  if format and format < FORMAT or has_older_keys() then return redis.error_reply('OLDERFORMAT first') end
  if not format and (NEEDS_NAMES or receipt) then
    -- Format 1 has no way from a messageId to a message that has moved. All else can do without one.
    local is_new = call('EXISTS', keys.stream, keys.dead_letters) == 0
    if NEEDS_NAMES and not is_new then return redis.error_reply('OLDERFORMAT first') end
    if is_new and receipt and receipt.adds_data then write('SET', keys.format, FORMAT .. '') end
  end
end
