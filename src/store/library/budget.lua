-- Keeps a script short. A loop calls `spend` for each message, stops when `is_left` is false, and reports how far it got.

local entries_left, bytes_left = MAX_ENTRIES, MAX_BYTES

-- For one entry, with its fields if they were read.
function Budget.spend(fields)
  entries_left, bytes_left = entries_left - 1, bytes_left - (fields and Fields.size(fields) or 0)
end

function Budget.spend_entries(count)
  entries_left = entries_left - count
end

function Budget.spend_bytes(count)
  bytes_left = bytes_left - count
end

function Budget.is_left()
  return entries_left > 0 and bytes_left > 0
end

function Budget.reset()
  entries_left, bytes_left = MAX_ENTRIES, MAX_BYTES
end
