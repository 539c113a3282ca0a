-- Reads a stream's entries, its consumer group and its pending list.

-- Nil if there is no such entry.
function Streams.fields_at(stream, id)
  local entry = call('XRANGE', stream, id, id)[1]
  return entry and entry[2]
end

-- Entries are read one at a time, since any of them may be large.
function Streams.entry_after(stream, id)
  local ms, sequence = Ids.parts(id)
  -- Redis 5.0 has no exclusive ranges, and Lua counts exactly only up to 15 digits.
  if #sequence < 15 then return call('XRANGE', stream, ms .. '-' .. (sequence + 1), '+', 'COUNT', '1')[1] end
  local entries = call('XRANGE', stream, id, '+', 'COUNT', '2')
  return entries[entries[1] and entries[1][1] == id and 2 or 1]
end

-- An iterator over ids and fields.
function Streams.entries_after(stream, id)
  return function()
    local entry = Streams.entry_after(stream, id)
    if not entry then return nil end
    id = entry[1]
    return id, entry[2]
  end
end

function Streams.consumer_group(stream)
  if call('EXISTS', stream) == 1 then
    for _, group in ipairs(call('XINFO', 'GROUPS', stream)) do
      if Fields.get(group, 'name') == GROUP then
        return { exists = true, last_read = Fields.get(group, 'last-delivered-id'), active = Fields.get(group, 'pending') }
      end
    end
  end
  return { exists = false, last_read = NO_ID, active = 0 }
end

function Streams.create_group(stream)
  -- Deleting nothing comes first, which lets the rest through at maxmemory.
  call('XDEL', stream, NO_ID)
  if not Streams.consumer_group(stream).exists then call('XGROUP', 'CREATE', stream, GROUP, '0', 'MKSTREAM') end
end

function Streams.pending_rows(stream, first, last, count)
  local rows = redis.pcall('XPENDING', stream, GROUP, first, last, count)
  -- With no consumer group nothing is active. Any other error is raised by calling again.
  if rows.err and not string.find(rows.err, 'NOGROUP') then call('XPENDING', stream, GROUP, first, last, count) end
  return rows
end

-- The entry's row in the pending list, or nil if it is not active.
function Streams.delivery(stream, id)
  local row = Streams.pending_rows(stream, id, id, '1')[1]
  return row and { id = row[1], consumer = row[2], idle_ms = row[3], count = row[4] }
end

-- The delivery, unless the entry has been given to somebody else since. This is the fence against a late consumer.
-- Two processes may share a name, so the delivery count must match too.
function Streams.delivery_to(stream, id, consumer, count)
  local delivery = Streams.delivery(stream, id)
  return delivery and delivery.consumer == consumer and delivery.count == count and delivery
end
