-- Gathers writes with `add`, and sends them with `commit`. Each command then takes many messages. Redis undoes nothing
-- when a script fails, so `commit` first checks that every command will succeed.
--
-- A gathered write can not be read before the commit, in which removals come before additions.
-- Numbers must be given as text, because Redis 7.2 writes a large one with an exponent.

local batches, removals, additions, late_values, afterwards = {}, {}, {}, {}, {}

local function begin_batch(command, key)
  local batch = command == 'ZADD NX' and { 'ZADD', key, 'NX' }
    or command == 'XACK' and { command, key, GROUP }
    or { command, key }
  local list = (command == 'XACK' or command == 'XDEL' or command == 'HDEL' or command == 'ZREM') and removals or additions
  batches[key] = batches[key] or {}
  batches[key][command], list[#list + 1] = batch, batch
  return batch
end

-- The command is HSET, HDEL, ZADD, 'ZADD NX', ZREM, XACK, XDEL or SET: those that `check` knows.
function Writes.add(command, key, first, second)
  local batch = batches[key]
  batch = batch and batch[command] or begin_batch(command, key)
  local length = #batch
  batch[length + 1], batch[length + 2] = first, second
  return batch
end

-- For a value that `make` gives once the commit is sure to succeed. So `make` may add an entry to a stream.
function Writes.add_late(command, key, field, make)
  local batch = Writes.add(command, key, field or '', field and '')
  late_values[#late_values + 1] = { batch, #batch, make }
end

-- Stores `state` as it will be at the commit.
function Writes.save_state()
  if not batches[keys.state] then Writes.add_late('SET', keys.state, nil, function() return cmsgpack.pack(state) end) end
end

function Writes.has_any()
  return additions[1] or removals[1]
end

-- For work that must read what the commit has written. Its failure is ignored, so upkeep must be able to make up for it.
function Writes.after_commit(task)
  afterwards[#afterwards + 1] = task
end

local is_checked = {}

-- Fails if the command would, for the key's type or the user's rights, and changes nothing. It begins by deleting
-- nothing, because at maxmemory Redis lets a script add data only once that script has written.
function Writes.check(command, key)
  if not is_checked[key] then
    local kind = sub(command, 1, 1)
    local removal = kind == 'H' and 'HDEL' or kind == 'Z' and 'ZREM' or kind == 'X' and 'XDEL'
    if removal then call(removal, key, kind == 'X' and NO_ID or '') else call('UNLINK', keys.clock) end
    is_checked[key], is_checked[removal or 'UNLINK'] = true, true
  end
  if is_checked[command] then return end
  if command == 'XACK' then call('XACK', key, GROUP, NO_ID) end
  if command == 'ZADD' then call('ZADD', key, 'XX', '0', '') end
  if command == 'SET' then call('SET', keys.clock, '', 'XX') end
  if command == 'HSET' then
    call('HSET', key, '', '')
    call('HDEL', key, '')
  end
  is_checked[command] = true
end

function Writes.discard()
  batches, removals, additions, late_values = {}, {}, {}, {}
end

local function send_writes()
  for _, batch in ipairs(removals) do Writes.check(batch[1], batch[2]) end
  for _, batch in ipairs(additions) do Writes.check(batch[1], batch[2]) end
  for _, late in ipairs(late_values) do late[1][late[2]] = late[3]() end
  for _, batch in ipairs(removals) do call(unpack(batch)) end
  for _, batch in ipairs(additions) do call(unpack(batch)) end
  Writes.discard()
end

function Writes.commit()
  if removals[1] or additions[1] then send_writes() end
  while afterwards[1] do
    local tasks = afterwards
    afterwards = {}
    for _, task in ipairs(tasks) do
      if not (pcall(task) and pcall(send_writes)) then Writes.discard() end
    end
  end
end
