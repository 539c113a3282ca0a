-- Where a message's steps are, and how they are forgotten. `src/consumer/steps` decides what they mean.
--
-- The hash `steps` has, behind a stem for the message:
--   s  and a number: a step, which only the consumer that has the message writes
--   n  and a number: news for that consumer, such as a notification. Anybody adds to it, through `Parking.tell`.
--   k  and a number: the key of a notification. K and that key is there too, for looking it up.
--   f  and a number: a family
--   o  while an attempt has it open: a copy of `syncs`. That is the attempt's fence, since any other's opening raises it.
--
-- The record's `steps` has, as far as they apply:
--   count, news, seen_keys, families  the highest number of each kind
--   first                             the lowest number of the news that is left
--   unread, unread_bytes              of the notifications among it
--   is_open, is_cancelled             its handler has called a step; somebody has cancelled it since
--   parks, restarts                   how often it has been parked, and replayed from the start
--   syncs                             how often `sync.lua` has changed this, by which an attempt notices a lost write
--   round                             how often it has been retried or replayed

Steps.FENCE = 'o'

local texts = {}

-- Lua takes longer to write a number than Redis does to look a field up, and the same ones come again and again.
function Steps.as_text(number)
  texts[number] = texts[number] or sprintf('%d', number)
  return texts[number]
end

function Steps.stem(key, steps)
  return key .. '/' .. (steps.restarts or '0') .. ' '
end

-- For a message that has `steps` in its record, which the caller then stores.
function Steps.add_news(message, news)
  local steps = message.record.steps
  steps.news, news.at = (steps.news or 0) + 1, Clock.now()
  Writes.add('HSET', keys.steps, Steps.stem(message.key, steps) .. 'n' .. steps.news, cmsgpack.pack(news))
end

-- Its number has a fixed length, so that the errands of one moment are in the order of their steps.
function Steps.family(stem, number)
  return stem .. sprintf('f%06d', number)
end

function Steps.are_open(record)
  return record.steps and record.steps.is_open
end

local fields_left = 8 * MAX_ENTRIES

-- Deletes as many fields as one script may. Returns how many are left, of those up to `last`.
function Steps.delete_down(start, last)
  local left = math.max(last - math.max(fields_left, 0), 0)
  for number = left + 1, last do Writes.add('HDEL', keys.steps, start .. Steps.as_text(number)) end
  fields_left = fields_left - (last - left)
  return left
end

-- Takes the highest number of each kind. What is too much for this script becomes an errand.
function Steps.forget(stem, count, news, seen_keys, families)
  count, news = Steps.delete_down(stem .. 's', count), news > 0 and Steps.delete_down(stem .. 'n', news) or 0
  while seen_keys > 0 and fields_left > 0 do
    Writes.add('HDEL', keys.steps, stem .. 'K' .. (call('HGET', keys.steps, stem .. 'k' .. seen_keys) or ''))
    Writes.add('HDEL', keys.steps, stem .. 'k' .. seen_keys)
    seen_keys, fields_left = seen_keys - 1, fields_left - 4
  end
  while families > 0 and fields_left > 0 do
    Errands.add('f' .. Steps.family(stem, families))
    families, fields_left = families - 1, fields_left - 4
  end
  if count + news + seen_keys + families == 0 then return end
  Errands.add('t' .. stem .. table.concat({ count, news, seen_keys, families }, ' '))
end

-- For a message that has ended, or starts anew. A kept outcome goes on showing the steps themselves.
function Steps.leave(key, steps, is_kept)
  local count = not is_kept and steps.count or 0
  Steps.forget(Steps.stem(key, steps), count, steps.news or 0, steps.seen_keys or 0, steps.families or 0)
end
