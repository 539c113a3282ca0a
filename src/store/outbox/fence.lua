-- Moves an outbox's fence forward, which turns away every request that was made before.
--   token, epoch, round  of the fence
--   previous             if the fence is still at this round, its rows are deleted from the table, so it forgets them
-- Returns the rows that it has now, or nothing if a later relay or request has moved it.

local epoch, round, rows = Fences.read(request.token)
if epoch > request.epoch or epoch == request.epoch and round > request.round then return nil end
-- A fence that was gone for a while may have missed another relay's work, so its owner has to read the table anew.
if request.previous and (epoch ~= request.epoch or round ~= request.previous) then return nil end
if not request.previous then
  Expiries.sweep(8)
  Writes.commit()
end
rows = request.previous and '' or rows
Fences.write(request.token, request.epoch, request.round, rows)
return rows
