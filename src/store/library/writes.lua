-- A script reads first, and gathers its writes until `commit`. So each command takes many messages, and a script that
-- fails has changed nothing, though Redis undoes nothing. What is gathered can not be read before the commit, and in
-- it removals come before additions. Numbers must be given as text: Redis 7.2 writes a large one with an exponent.

local batches, removals, additions, late_values, afterwards = {}, {}, {}, {}, {}

local function begin_batch(command, key)
  local batch = command == 'ZADD NX' and { 'ZADD', key, 'NX' } or command == 'XACK' and { command, key, GROUP } or { command, key }
  local list = (command == 'XACK' or command == 'XDEL' or command == 'HDEL' or command == 'ZREM') and removals or additions
  batches[key] = batches[key] or {}
  batches[key][command], list[#list + 1] = batch, batch
  return batch
end

local function write(command, key, first, second)
  local batch = batches[key]
  batch = batch and batch[command] or begin_batch(command, key)
  local length = #batch
  batch[length + 1], batch[length + 2] = first, second
  return batch
end

-- `make` gives the value once the commit is sure to succeed, and may add to a stream for it.
local function write_late(command, key, field, make)
  local batch = write(command, key, field or '', field and '')
  late_values[#late_values + 1] = { batch, #batch, make }
end

-- For what only hastens, or is mended by upkeep if it fails. It reads what the commit has written.
local function after_commit(task)
  afterwards[#afterwards + 1] = task
end

local is_rehearsed = {}

-- Fails if the command would, for the key's type or the user's rights. At maxmemory its deletion of nothing also lets
-- the script go on to add data.
local function rehearse(command, key)
  if not is_rehearsed[key] then
    local kind = sub(command, 1, 1)
    local removal = kind == 'H' and 'HDEL' or kind == 'Z' and 'ZREM' or kind == 'X' and 'XDEL'
    if removal then call(removal, key, kind == 'X' and NO_ID or '') else call('UNLINK', keys.clock) end
    is_rehearsed[key], is_rehearsed[removal or 'UNLINK'] = true, true
  end
  if is_rehearsed[command] then return end
  if command == 'XACK' then call('XACK', key, GROUP, NO_ID) end
  if command == 'ZADD' then call('ZADD', key, 'XX', '0', '') end
  if command == 'SET' then call('SET', keys.clock, '', 'XX') end
  if command == 'HSET' then
    call('HSET', key, '', '')
    call('HDEL', key, '')
  end
  is_rehearsed[command] = true
end

local function discard()
  batches, removals, additions, late_values = {}, {}, {}, {}
end

local function send_writes()
  for _, batch in ipairs(removals) do rehearse(batch[1], batch[2]) end
  for _, batch in ipairs(additions) do rehearse(batch[1], batch[2]) end
  for _, late in ipairs(late_values) do late[1][late[2]] = late[3]() end
  for _, batch in ipairs(removals) do call(unpack(batch)) end
  for _, batch in ipairs(additions) do call(unpack(batch)) end
  discard()
end

local function commit()
  if removals[1] or additions[1] then send_writes() end
  while afterwards[1] do
    local tasks = afterwards
    afterwards = {}
    for _, task in ipairs(tasks) do
      if not (pcall(task) and pcall(send_writes)) then discard() end
    end
  end
end
