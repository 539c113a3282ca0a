-- The hash `receipts` has, by token, `<expiry> <text>`. A script that must not run twice wraps its work in `once`.

function Receipts.store(token, text, life_ms)
  local ending = Clock.now() + life_ms
  -- The time that a test skips must not use up its life.
  Writes.add('HSET', keys.receipts, token, ending - clock_offset .. ' ' .. text)
  Writes.add('ZADD', keys.expiries, ending .. '', 'r' .. token)
end

function Receipts.read(token)
  return match(call('HGET', keys.receipts, token) or '', '^%d+ (.*)')
end

-- Runs `act` unless this request has run before, and gives the same reply either way. `act` returns a string. What it
-- has not committed is committed with the receipt, whose text is `<sequence> <reply>`. If it also returns true, it
-- has done nothing and leaves no receipt.
function Receipts.once(act)
  local stored = call('HGET', keys.receipts, receipt.token)
  local sequence, reply = match(stored or '', '^%d+ (%d+) (.*)')
  if sequence and tonumber(sequence) >= receipt.sequence then
    -- A write, so that a WAIT on this connection covers what the first run stored.
    Writes.add('HSET', keys.receipts, receipt.token, stored)
  else
    -- At maxmemory this refuses a publish, and lets any other script through.
    Clock.now()
    if not stored then Expiries.sweep(8) end
    Writes.check('HSET', keys.receipts)
    Writes.check('ZADD', keys.expiries)
    local may_run_again
    reply, may_run_again = act()
    if not may_run_again then Receipts.store(receipt.token, receipt.sequence .. ' ' .. reply, receipt.life_ms) end
  end
  Writes.commit()
  return reply
end
