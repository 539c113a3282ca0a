-- Stands first in every script, and names what it was called with. `scripts.rs` defines `keys`, such as keys.stream,
-- and MAX_ENTRIES and MAX_BYTES.
--   policy       the channel's max_len, overflow and dead_letter_max_len
--   request      the fields that the script lists at its top
--   receipt      for a script that must not run twice: token, life_ms, sequence and adds_data
--   attachments  long or binary values, which travel beside the request so that Lua copies them only once
--   is_insisted  the request has come back with an empty argument at its end

local GROUP, NO_ID = 'DIGIFORCE_APP', '0-0'
local call, sub, match, sprintf = redis.call, string.sub, string.match, string.format

local attachments, is_insisted = ARGV, ARGV[#ARGV] == ''
local policy, receipt, request, prefix = unpack(cmsgpack.unpack(ARGV[#ARGV - (is_insisted and 1 or 0)]), 1, 4)

-- What others may have damaged counts as empty.
local function table_of(decode, text)
  local is_whole, value = pcall(decode, text)
  return is_whole and type(value) == 'table' and value or {}
end

local function decoded(text)
  return table_of(cjson.decode, text)
end

local function unpacked(text)
  return table_of(cmsgpack.unpack, text)
end
