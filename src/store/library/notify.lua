-- `store/notices.rs` is the other side. All who hear also poll, so a refusal only delays them.

local function announce(text)
  redis.pcall('PUBLISH', (prefix or '') .. 'digiforce-queue', text)
end

-- Tells every subscriber to look at the channel now.
local function notify(what)
  announce(what .. ' ' .. keys.stream)
end

local changed_ids

-- Tells those who wait for this message's result to look again.
local function notify_followers(message_id)
  if not changed_ids then
    changed_ids = {}
    after_commit(function()
      announce('changed ' .. cjson.encode({ keys.stream, changed_ids }))
      changed_ids = nil
    end)
  end
  changed_ids[#changed_ids + 1] = message_id
end
