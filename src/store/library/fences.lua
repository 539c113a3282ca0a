-- A channel has a fence for each outbox that feeds it. It is a receipt, whose text is the relay's epoch, the round of
-- its last request, and the rows that are stored but may still be in the table, each after a space.

local EMPTY_LIFE_MS, LIFE_MS = 60000, 10 * 365 * 86400000

function Fences.read(token)
  local epoch, round, rows = match(Receipts.read(token) or '', '^(%d+) (%d+)(.*)')
  return tonumber(epoch or 0), tonumber(round or 0), rows or ''
end

function Fences.write(token, epoch, round, rows)
  Receipts.store(token, sprintf('%.0f %.0f', epoch, round) .. rows, rows == '' and EMPTY_LIFE_MS or LIFE_MS)
  Writes.commit()
end
