-- A channel at one instant. It writes nothing.
-- KEYS  the stream, the dead letters, the due times, the pause flag, the lease records
-- ARGV  'brief' (consumers only when entries are held), 'roster' (consumers always) or 'full' (exact counts too)
-- Returns paused, length, waiting, held, delayed, dead, first due time, first unread id, first held id, first id,
-- the lease records and the group's consumers.

local stream, depth = KEYS[1], ARGV[1]

-- A side key of the wrong type must not stop recovery. It is reported where it is written.
local function size(command, key)
  local reply = redis.pcall(command, key)
  return type(reply) == 'number' and reply or 0
end

local length, last_read, held, has_group = redis.call('XLEN', stream), '0-0', 0, false
if length > 0 or depth ~= 'brief' then last_read, held, has_group = group_state(stream) end
local first_unread = length > 0 and entries_after(stream, last_read)() or false

-- Length less held is wrong when a held entry was trimmed, or an acknowledged one was never deleted. So the
-- entries that were read are counted, as far as that is quick. False asks the caller to allow for trimming.
local function count_waiting()
  if not first_unread then return 0 end
  if depth ~= 'full' then return false end
  local read, bytes = 0, 0
  for id, fields in entries_after(stream, '0-0') do
    if id == first_unread then return length - read end
    read, bytes = read + 1, bytes + size_of(fields)
    if read > 1500 or bytes > BYTE_BUDGET then return false end
  end
end

local delayed = size('ZCARD', KEYS[3])
local with_roster = held > 0 or depth ~= 'brief'
return {
  redis.call('EXISTS', KEYS[4]),
  length,
  count_waiting(),
  held,
  delayed,
  size('XLEN', KEYS[2]),
  delayed > 0 and redis.call('ZRANGE', KEYS[3], 0, 0, 'WITHSCORES')[2],
  first_unread,
  depth == 'full' and held > 0 and redis.call('XPENDING', stream, GROUP, '-', '+', 1)[1][1],
  depth == 'full' and length > 0 and redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1][1],
  with_roster and redis.call('HGETALL', KEYS[5]) or {},
  with_roster and has_group and redis.call('XINFO', 'CONSUMERS', stream, GROUP) or {},
}
