-- `names` leads from a text to the messages that go by it. A member is a kind, the text with its length, and:
--   i  a messageId that is no key: 'c' (it has not ended), 'b' (its outcome is kept) or 'a' (it is dead), and the key
--   b  a debounce key: a message's key
--   s  a line that rests: the key of a message that asked for that
--   k  (with no text) the key of a retry for which its group waits
--   d  a dedupe key: when it expires, and the first message's id

local function name_prefix(kind, text)
  return kind .. sprintf('%04d', #text) .. text
end

-- The ends of the members, greatest first.
local function named(kind, text, limit)
  local start = name_prefix(kind, text)
  local found = call('ZREVRANGEBYLEX', keys.names, '(' .. start .. '~', '[' .. start, 'LIMIT', '0', limit)
  for at, member in ipairs(found) do found[at] = sub(member, #start + 1) end
  return found
end

-- Adds a record's members, or removes them.
local function write_names(is_adding, key, record)
  local function write_name(member)
    if is_adding then write('ZADD', keys.names, '0', member) else write('ZREM', keys.names, member) end
  end
  if record.name then write_name(name_prefix('i', record.name) .. (record.state and 'b' or record.died and 'a' or 'c') .. key) end
  if record.debounce then write_name(name_prefix('b', record.debounce) .. key) end
  if record.rests then write_name(name_prefix('s', record.rests) .. key) end
  if record.is_awaited then write_name('k' .. key) end
end
