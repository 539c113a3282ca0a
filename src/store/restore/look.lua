-- One step in bringing a subscriber's view up to date. It writes only to begin an era for data that has none.
--   era, new_era  the view's, if it has one; and a token to begin one with
--   names         of the groups and schedules to read; without any, it finds some by
--   scan          kind ('g' or 's') and cursor; or else by
--   since         the count after which they were changed
-- Returns a `Look`.

local kept = { keys.settings, keys.group_settings, keys.schedules, keys.schedule_times, keys.paused }
if not request.era and not era_in(call('MGET', keys.era)[1]) and call('EXISTS', unpack(kept)) > 0 then
  -- The deletion comes first, which lets the rest through at maxmemory.
  call('UNLINK', keys.era_changes)
  open_era()
end
local stored = call('MGET', keys.era, keys.settings, keys.paused)
local token, era = era_in(stored[1])
if not token or token ~= (request.era or token) then return cmsgpack.pack({ is_gone = true }) end

local look = { stamp = stored[1], count = era.count, settings = stored[2] or '', is_paused = stored[3] ~= false }
look.past, look.rows, look.left = era.past or '', {}, {}
for lost in pairs(era.restored or {}) do look.past = look.past .. ' ' .. lost end

local hashes, names, scan, since = { g = keys.group_settings, s = keys.schedules }, request.names, request.scan, request.since
if not names[1] and scan then
  local page = call('HSCAN', hashes[scan.kind], scan.cursor, 'COUNT', tostring(MAX_ENTRIES))
  for at = 1, #page[2], 2 do names[#names + 1] = scan.kind .. page[2][at] end
  look.cursor = page[1]
elseif not names[1] then
  -- A count goes back when Redis starts from an older file.
  look.is_behind = not since or since < era.floor or since > era.count
  if not look.is_behind then
    local after = sprintf('(%.0f', since)
    local page = call('ZRANGEBYSCORE', keys.era_changes, after, '+inf', 'WITHSCORES', 'LIMIT', '0', tostring(MAX_ENTRIES))
    for at = 1, #page, 2 do names[#names + 1] = page[at] end
    look.reached = #names == MAX_ENTRIES and tonumber(page[#page]) or era.count
  end
end

local bytes = 0
for _, name in ipairs(names) do
  local kind, id = string.sub(name, 1, 1), string.sub(name, 2)
  if bytes >= MAX_BYTES then
    look.left[#look.left + 1] = name
  elseif hashes[kind] then
    local message = kind == 's' and call('HGET', keys.schedule_messages, id) or ''
    look.rows[#look.rows + 1] = { name = name, text = call('HGET', hashes[kind], id) or '', message = message }
    bytes = bytes + #message
  end
end
return cmsgpack.pack(look)
