-- Moves the first entries of the inbox into the channel, as far as that has room. An entry leaves in the step that
-- stores it, so any number of consumers may try this, and none can overtake.
--   entries     each with its id, and either why it is refused or its options, extras and further fields
--   is_lenient  see `library/publishing.lua`
-- Returns `Admitted`. Its answer is false for an entry that has gone, and true for one that is refused.

local entries, evicted = request.entries, 0

local function refuse(entry, fields)
  local letter = Messages.new(Ids.new_place(), cmsgpack.pack(fields))
  letter.record.is_refused = true
  evicted = evicted + Moves.dead_letter(letter, 'malformed', entry.refusal)
  Writes.commit()
  return true
end

local function admit(at)
  local entry = entries[at]
  local fields = Streams.fields_at(keys.inbox, entry.id)
  if not fields then return false end
  if entry.refusal then return refuse(entry, fields) end
  local content, extras = Fields.get(fields, 'content'), entry.extras
  local body = extras and cmsgpack.pack({ 'content', content, 'options', entry.options, unpack(entry.fields) }) or content
  -- Other clients choose the ids here, and know nothing of a test's offset.
  local age_ms = extras and math.max(Clock.now() - clock_offset - Ids.time(entry.id), 0)
  local answer = Publishing.store(body, entry.options, extras, age_ms)
  if not answer.full then return answer end
end

Writes.check('XDEL', keys.inbox)
local flushed = Publishing.each(#entries, admit)
for at in ipairs(flushed[1]) do Writes.add('XDEL', keys.inbox, entries[at].id) end
Writes.commit()
return cmsgpack.pack({ flushed = flushed, evicted = evicted })
