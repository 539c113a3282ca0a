-- Sends pub/sub notices. `notices.rs` is the other side. All who listen also poll, so a lost notice only delays them.

local function announce(text)
  redis.pcall('PUBLISH', (prefix or '') .. 'digiforce-queue', text)
end

-- Tells every consumer to look at the channel now.
function Notify.consumers(what)
  announce(what .. ' ' .. keys.stream)
end

-- Tells the consumers of every channel under this shared limit to look at it now.
function Notify.limit(name)
  announce('limit ' .. name)
end

local changed_ids

-- Tells those who wait for this message's result to look again.
function Notify.message_changed(message_id)
  if not changed_ids then
    changed_ids = {}
    Writes.after_commit(function()
      announce('changed ' .. cjson.encode({ keys.stream, changed_ids }))
      changed_ids = nil
    end)
  end
  changed_ids[#changed_ids + 1] = message_id
end
