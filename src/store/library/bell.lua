-- Wakes one idle consumer of a channel that uses turns. Idle consumers block on the stream `bell`, and Redis gives
-- its entry to just one of them.

-- Also true while a ring waits for the commit.
local is_muted = false

function Bell.ring()
  if is_muted or not state.uses_turns then return end
  is_muted = true
  Writes.after_commit(function()
    is_muted = false
    call('XADD', keys.bell, 'MAXLEN', '1', '*', '', '')
  end)
end

-- For a script whose own consumer is about to take what there is.
function Bell.set_muted(value)
  is_muted = value
end
