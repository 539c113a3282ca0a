-- Stores one flush of one publisher, once however often it is sent. Each message has an attachment: the content of a
-- plain one, the packed fields of any other, or '' if its publish has timed out.
--   options       by the same indexes: each plain message's
--   extras        by the same indexes: each other message's `PublishExtras`
--   duplicates    by the same indexes, if there are any: the id that a message is already known to duplicate
--   waited_ms     by the same indexes, if they were kept somewhere first: how long ago each was published
--   waited_until  when that was measured, if one has a dedupe key. The request may have been held up since.
--   may_be_late   this publisher's messages may be kept somewhere first
--   is_lenient    see `library/publishing.lua`
--   valid_until   for a step's publish, which is refused later than this, and may be tried again if it is refused
-- Returns `Flushed`. Its answer is false for a message that is left out.

if request.valid_until and Clock.now() > request.valid_until then return cmsgpack.pack({}) end

local options, extras, duplicates, waited_ms = request.options, request.extras, request.duplicates, request.waited_ms

local function publish(at)
  if attachments[at] == '' then return false end
  return duplicates and duplicates[at] and { duplicate = duplicates[at] }
    or Publishing.store(attachments[at], options[at], extras[at], waited_ms and waited_ms[at] or 0)
end

return Receipts.once(function()
  local flushed, was_full = Publishing.each(#options, publish)
  return cmsgpack.pack(flushed), was_full and request.valid_until
end)
