-- Stores one flush of one publisher, once however often it is sent.
-- KEYS  the stream, the publisher's receipt, the dead letters, the due times, the delayed messages,
--       then the dedupe key of each message that has one
-- ARGV  sequence number, receipt lifetime, maxLen, overflow policy, deadLetterMaxLen, values a message (2 or 6);
--       then for each message its content ('' if it has timed out) and options, and with 6 values also
--       due time, id while delayed, dedupe lifetime and traceparent, each '' when unused
-- Returns words: the number of entries that overflowed, then for each message its id, '=' and the id of the
-- message that it duplicates, '!' and what is full, or '-'.

local stream, receipt_key, dead_letters, delayed = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local sequence, max_len, policy, stride = tonumber(ARGV[1]), tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[6])

local receipt = redis.call('GET', receipt_key)
if receipt then
  local seen, results = string.match(receipt, '^(%d+) (.*)')
  if seen and tonumber(seen) >= sequence then
    -- A write, so that a WAIT on this connection covers what the first send stored.
    redis.call('PEXPIRE', receipt_key, ARGV[2])
    return results
  end
end

-- Every check that can fail comes before the first message is stored.
local length, count = redis.call('XLEN', stream), (#ARGV - 6) / stride
local room, spare, last_read = max_len - length, 0, nil
if room < count and policy ~= 'reject' then
  last_read = group_state(stream)
  spare = policy == 'drop' and math.huge or math.max(tonumber(ARGV[5]) - redis.call('XLEN', dead_letters), 0)
end
local accepted = math.max(room, 0) + spare
local delayed_room = 0
if stride == 6 then
  delayed_room = max_len - redis.call('ZCARD', delayed)
  redis.call('HLEN', KEYS[5])
end
redis.call('SET', receipt_key, '', 'PX', ARGV[2])

local results, added, dedupe_at, is_first_due = { 0 }, 0, 5, false

local function store_with_extras(at)
  local content, options, due, id, ttl, traceparent = unpack(ARGV, at, at + 5)
  local dedupe_key
  if ttl ~= '' then
    dedupe_at = dedupe_at + 1
    dedupe_key = KEYS[dedupe_at]
    local first = redis.call('MGET', dedupe_key)[1]
    if first then return '=' .. first end
  end
  local fields = { 'content', content, 'options', options }
  if traceparent ~= '' then fields[5], fields[6] = 'traceparent', traceparent end
  if due ~= '' then
    if delayed_room <= 0 then return '!delayed' end
    is_first_due = schedule(delayed, KEYS[5], id, due, changed(fields, { 'messageId', id })) or is_first_due
    delayed_room = delayed_room - 1
  else
    if added >= accepted then return '!stream' end
    id, added = append(stream, fields), added + 1
  end
  if dedupe_key then redis.call('SET', dedupe_key, id, 'PX', ttl) end
  return id
end

local call, arguments = redis.call, ARGV
for i = 1, count do
  local at = 7 + (i - 1) * stride
  local content, result = arguments[at], nil
  if content == '' then
    result = '-'
  elseif stride == 6 then
    result = store_with_extras(at)
  elseif added >= accepted then
    result = '!stream'
  else
    result, added = call('XADD', stream, '*', 'content', content, 'options', arguments[at + 1]), added + 1
  end
  results[i + 1] = result
end
if is_first_due then notify('due', stream) end

-- Only unread entries overflow. A stream far over its bound comes down a little with each flush.
local excess = math.min(added - room, added + 32, spare)
if added > 0 and excess > 0 then
  local ids = {}
  for id, fields in entries_after(stream, last_read) do
    if policy ~= 'drop' then
      local error_text = 'the stream was longer than maxLen (' .. ARGV[3] .. ')'
      append_dead(dead_letters, fields, value_of(fields, 'messageId') or id, 'overflow', error_text)
    end
    ids[#ids + 1] = id
    if #ids >= excess then break end
  end
  if ids[1] then results[1] = redis.call('XDEL', stream, unpack(ids)) end
end

local words = table.concat(results, ' ')
redis.call('SET', receipt_key, ARGV[1] .. ' ' .. words, 'PX', ARGV[2])
return words
