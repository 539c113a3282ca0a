-- The sorted set `names` is an index from a text to the messages that go by it. A member is a letter for the kind of
-- text, the text's length, the text, and a suffix:
--   i  a messageId that is not a key. Suffix: 'c' (not ended), 'b' (its outcome is kept) or 'a' (dead), and the key.
--   o  a schedule's id. Suffix: the key of a run that has not ended.
--   b  a debounce key. Suffix: a message's key.
--   s  a line that rests. Suffix: the key of a message that asked for the rest.
--   d  a dedupe key. Suffix: when it expires, and the first message's id.
-- There is also 'k' and the key of a retry for which its group waits, and 'P' and a group that is paused.

function Names.prefix(kind, text)
  return kind .. sprintf('%04d', #text) .. text
end

function Names.suffix_of(member)
  return sub(member, 6 + (tonumber(sub(member, 2, 5)) or 0))
end

-- The suffixes of the text's members, greatest first. With `below`, only those that sort before it.
function Names.suffixes(kind, text, limit, below)
  local start = Names.prefix(kind, text)
  local found = call('ZREVRANGEBYLEX', keys.names, '(' .. start .. (below or '~'), '[' .. start, 'LIMIT', '0', limit)
  for at, member in ipairs(found) do found[at] = sub(member, #start + 1) end
  return found
end

-- The id of the schedule whose run has this messageId, if any. `is_scheduled_id` in Rust is the other side.
function Names.schedule_of(name)
  local id, time, after = match(name, '^schedule:(.*):(%d+)([^:]?)[^:]*$')
  return id and #time >= 13 and (after == '' or after == '+') and id
end

-- Adds the members for a record or a kept outcome, or removes them.
function Names.write(is_adding, key, record)
  local function write_name(member)
    if is_adding then Writes.add('ZADD', keys.names, '0', member) else Writes.add('ZREM', keys.names, member) end
  end
  local letter = record.state and 'b' or record.died and 'a' or 'c'
  if record.name then write_name(Names.prefix('i', record.name) .. letter .. key) end
  local schedule = record.name and letter == 'c' and Names.schedule_of(record.name)
  if schedule then write_name(Names.prefix('o', schedule) .. key) end
  if record.debounce then write_name(Names.prefix('b', record.debounce) .. key) end
  if record.rests then write_name(Names.prefix('s', record.rests) .. key) end
  if record.is_awaited then write_name('k' .. key) end
end
