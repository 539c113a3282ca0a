-- `scripts.rs` puts this before each script that must not run on data of another format.

if Format.STORED and Format.STORED > FORMAT then return redis.error_reply('NEWERFORMAT ' .. Format.STORED) end
if not skips_guard then
  local is_older = Format.STORED and Format.STORED < FORMAT
    or call('EXISTS', keys.old_delayed, keys.old_ruled_mark, keys.old_stream_ids, keys.old_dead_ids, keys.old_progress) > 0
  if is_older then return redis.error_reply('OLDERFORMAT first') end
  if not Format.STORED and (FINDS_BY_ID or receipt) then
    local is_new = call('EXISTS', keys.stream, keys.dead_letters) == 0
    -- A channel of format 1 may have no key that shows it. That matters only to a script that looks up a messageId.
    if FINDS_BY_ID and not is_new then return redis.error_reply('OLDERFORMAT first') end
    if is_new and receipt and receipt.adds_data then Writes.add('SET', keys.format, FORMAT .. '') end
  end
end
