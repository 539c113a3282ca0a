-- Tells those who cancelled these messages that they were running, and that their signals are aborted.
--   ids, life_ms

for _, id in ipairs(request.ids) do Receipts.store('cancel ' .. id, 'signalled', request.life_ms) end
Writes.commit()
return 1
