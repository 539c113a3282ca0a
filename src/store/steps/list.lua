-- Lists some of a message's steps, without their results. It writes nothing.
--   stem, first, last  as `library/steps.lua` has them
-- Returns the number that it got to, and for each step its JSON. One with children has their counts too.

local rows, number = {}, request.first - 1
while number < request.last and Budget.is_left() do
  number = number + 1
  local stored = call('HGET', keys.steps, request.stem .. 's' .. number)
  if stored then
    local step = match(stored, '^[^\n]*')
    local children = decoded(step).children
    local family = type(children) == 'table' and call('HGET', keys.steps, Steps.family(request.stem, tonumber(children.family) or 0))
    family = family and unpacked(family) or {}
    rows[#rows + 1] = { step = step, ended = family.ended, failed = family.failed }
  end
  Budget.spend()
  Budget.spend_bytes(#(stored or ''))
end
return cmsgpack.pack({ number, rows })
