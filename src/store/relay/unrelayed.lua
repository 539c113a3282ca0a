-- Whether errands are yet to change some channel. Those that only check or tidy up do not count. It writes nothing.
--   now   by Redis's clock
--   to    the only channel that matters, if there is one
--   skip  so many of the first errands are passed over
-- Returns an `Unrelayed`.

local last = request.now + Families.MAX_RETRY_MS .. ''
local members = call('ZRANGEBYSCORE', keys.errands, '-inf', last, 'LIMIT', request.skip .. '', MAX_ENTRIES .. '')
local found = { seen = 0 }

local function matters(channel)
  return not request.to or channel == request.to
end

for at, member in ipairs(members) do
  if found.is_under_way or not Budget.is_left() then break end
  local ending = sub(member, 1, 1) == 'e' and call('HGET', keys.steps, member)
  local family = sub(member, 1, 1) == 'f' and Families.read(sub(member, 2))
  if ending then
    found.is_under_way = matters(decoded(unpacked(ending)[1]).channel)
  elseif family and matters(family.channel) then
    local has_children = family.state == 'open' and Families.window(family) > 0
    if has_children and family.retry_at and not family.claimed then
      found.retry_at = math.min(found.retry_at or math.huge, family.retry_at)
    else
      found.is_under_way = has_children or family.state == 'closing' and family.cancels
    end
  end
  found.seen = at
  Budget.spend_bytes(#(ending or ''))
end
found.has_more = found.seen < #members or #members == MAX_ENTRIES
return cmsgpack.pack(found)
