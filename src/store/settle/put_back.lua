-- Releases active messages to the head of the stream, by moving the consumer group back to before them. That works
-- only for the last entries that anybody has read.
--   consumer  who has them
--   ids       newest first, each on its first delivery
-- Returns how many of them, from the first on, are waiting again.

local function fields_if_last_read(id, last_read)
  local entry = call('XREVRANGE', keys.stream, last_read, '-', 'COUNT', 1)[1]
  return entry and entry[1] == id and Streams.delivery_to(keys.stream, id, request.consumer, 1) and entry[2]
end

-- Not the greatest sequence: early Redis 5.0 wraps that around, and gives a blocked read the entries before it again.
local function id_before(id)
  local ms, sequence = Ids.parts(id)
  return sequence == '0' and (ms - 1) .. '-18446744073709551614' or ms .. '-' .. (sequence - 1)
end

local function put_back()
  local ids, last_read = {}, Streams.consumer_group(keys.stream).last_read
  for _, id in ipairs(request.ids) do
    local fields = fields_if_last_read(id, last_read)
    if not fields then break end
    if Fields.get(fields, 'debounced') then
      local message = Find.by_entry('active', id, fields)
      message.record.is_started = nil
      Messages.save(message)
    end
    ids[#ids + 1], last_read = id, id_before(id)
  end
  if not ids[1] then return 0 end
  Writes.check('XACK', keys.stream)
  -- Only a new entry wakes the reads that are blocked.
  call('XDEL', keys.stream, call('XADD', keys.stream, '*', 'content', ''))
  if redis.pcall('XGROUP', 'SETID', keys.stream, GROUP, last_read).err then return 0 end
  call('XACK', keys.stream, GROUP, unpack(ids))
  Bell.ring()
  return #ids
end

return Receipts.once(function() return cmsgpack.pack(put_back()) end)
