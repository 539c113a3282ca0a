-- The channel's settings, its state and the clock. A script that uses them begins with `load_state`.
--
-- `settings` are what `configure` has stored, and override the caller's policy; `Settings` in Rust is the other side.
-- `state` is stored only while the channel has a record or is ruled:
--   ms, count   the parts of the last id that was given
--   uses_turns    consumers ask for turns, and read no more by themselves
--   used        when that was last called for
--   epoch       changes when the turns that are under way must end
--   place       counts the lines that have become ready, and the turns that were given
--   seen, skew  see `steady`
--   alarm       the time at which some consumer will ask again
--   rest        the end of the channel's rest
--   cleared     the mark of the last `clear`
--   migrated    the time of the last entry that came from format 2's ruled stream

local state, settings, stored_settings, stored_state, stored_format, stored_era

local function load_state()
  if state then return end
  stored_settings, stored_state, stored_format, stored_era = unpack(call('MGET', keys.settings, keys.state, keys.format, keys.era))
  state, settings = stored_state and unpacked(stored_state) or {}, stored_settings and decoded(stored_settings) or {}
  if not stored_settings then return end
  for name, field in pairs({ maxLen = 'max_len', overflow = 'overflow', deadLetterMaxLen = 'dead_letter_max_len' }) do
    if type(settings[name]) == type(policy[field]) then policy[field] = settings[name] end
  end
end

local function save_state()
  if not batches[keys.state] then write_late('SET', keys.state, nil, function() return cmsgpack.pack(state) end) end
end

local clock

-- Redis's clock, rounded down. Hosted Redis may forbid TIME in a script, and an old stream's ids never go back.
local function now()
  if not clock then
    -- Only a publish may be refused at maxmemory.
    if not (receipt and receipt.adds_data) then call('UNLINK', keys.clock) end
    clock = tonumber(match(call('XADD', keys.clock, '*', '', ''), '^%d+'))
    call('UNLINK', keys.clock)
  end
  return clock
end

-- The clock of rates and rests. It takes no step back, so that they never wait longer than their own length.
local function steady()
  if now() + (state.skew or 0) < (state.seen or 0) then state.skew = state.seen - clock end
  if state.seen ~= clock + (state.skew or 0) then
    state.seen = clock + (state.skew or 0)
    save_state()
  end
  return state.seen
end

-- An id of ours has the form of an entry's. Its sequence has twelve digits, so ids sort as text and none is an entry's.
local ID_LENGTH, FIRST_COUNT, LAST_COUNT = 26, 2e11, 1e12 - 1

-- By the clock, so that a state which is made anew goes on behind the last one.
local function first_count()
  return FIRST_COUNT + now() % 7e9 * 100
end

-- Twice as quick as Lua's own way to text, and `%d` may have only 32 bits.
local function with_digits(start, number)
  return sprintf('%s%d%06d', start, number / 1e6, number % 1e6)
end

local function next_count()
  state.count = state.count and (state.count < LAST_COUNT and state.count + 1 or FIRST_COUNT) or first_count()
  save_state()
  return state.count
end

local present

-- A place behind all that were given, even if the clock has been set back.
local function next_place()
  if not present then
    state.ms = math.max(now(), state.ms or 0)
    present = state.ms .. '-'
  end
  return with_digits(present, next_count())
end

local function id_at(ms)
  return ms .. '-' .. next_count()
end

local function time_of(id)
  return tonumber(match(id, '^%d+') or '')
end
