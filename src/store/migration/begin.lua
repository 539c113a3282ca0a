-- Gives a channel that has nothing yet its format, before a consumer makes its stream.

if not stored_format and call('EXISTS', keys.stream, keys.dead_letters) == 0 then
  Writes.add('SET', keys.format, FORMAT .. '')
end
Writes.commit()
return 1
