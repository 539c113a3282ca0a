-- The names that any script or library file may use as they are. Every other shared name has its file in front:
-- `Moves.enqueue` is in `library/moves.lua`. What a file declares as `local` is private to it.
--
-- `scripts.rs` adds `keys` (such as keys.stream; see `keys.rs`), MAX_ENTRIES and MAX_BYTES (see `budget.rs`) and FORMAT.

local GROUP, NO_ID = 'DIGIFORCE_APP', '0-0'
local call, sub, match, sprintf = redis.call, string.sub, string.match, string.format

-- Another program may have damaged a stored value. It then counts as an empty table.
local function table_of(decode, text)
  local is_whole, value = pcall(decode, text)
  return is_whole and type(value) == 'table' and value or {}
end

-- From JSON.
local function decoded(text)
  return table_of(cjson.decode, text)
end

-- From MessagePack.
local function unpacked(text)
  return table_of(cmsgpack.unpack, text)
end

-- What the script was called with. `call.rs` is the other side.
--   request      the fields that the script lists at its top
--   attachments  long or binary values, which travel beside the request so that Lua copies them only once
--   receipt      for a script that must not run twice: token, life_ms, sequence and adds_data
--   prefix       of the keys and the pub/sub topic, if there is one
--   clock_offset how far a test has moved the queue's clock
--   skips_guard  the call ends with an empty argument, which lets it past `migration/guard.lua`
local attachments, skips_guard = ARGV, ARGV[#ARGV] == ''
local callers_policy, receipt, request, prefix, sent_offset =
  unpack(cmsgpack.unpack(ARGV[#ARGV - (skips_guard and 1 or 0)]), 1, 5)
local clock_offset = sent_offset or 0

-- The texts of these keys when the script began, or false. A script that uses nothing from here on does not read them.
local stored_settings, stored_state, stored_format, stored_generation =
  unpack(call('MGET', keys.settings, keys.state, keys.format, keys.generation))

-- The channel's state. Whoever changes it calls `Writes.save_state`. A channel of plain messages stores none.
--   ms, count   the parts of the last id that `Ids` has made
--   uses_turns  consumers ask for turns, instead of reading the stream
--   used        when turns were last needed
--   revision    goes up when the turns that are under way must end
--   place       goes up when a line becomes ready or turns are given; it orders the ready lines
--   seen, skew  the last time of `Clock.monotonic`, and how far that is ahead of Redis's clock
--   alarm       the time at which some consumer will ask for turns again
--   rest        the end of the channel's rest
--   permit_at   when to ask the shared limit again, in whose queue the channel stands
--   cleared     the cutoff of the last `clear`
--   migrated    for `migration/migrate.lua`
local state = stored_state and unpacked(stored_state) or {}

-- What `configure` has stored. `Settings` in Rust is the other side.
local settings = stored_settings and decoded(stored_settings) or {}

local function overridden_by_settings(options)
  for name, field in pairs({ maxLen = 'max_len', overflow = 'overflow', deadLetterMaxLen = 'dead_letter_max_len' }) do
    if type(settings[name]) == type(options[field]) then options[field] = settings[name] end
  end
  return options
end

-- The channel's max_len, overflow and dead_letter_max_len.
local policy = stored_settings and overridden_by_settings(callers_policy) or callers_policy
