-- Stands before the scripts that list messages.
-- ARGV  the most rows, the most bytes of content, the id to start after ('' for the start)
-- A row is id, message id, content, whether that was cut, options, and three values of the list's own.

local limit, content_limit, after = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local rows, bytes = {}, 0

-- Never within a character: UTF-8 goes on with bytes from 128 to 191.
local function cut(content)
  local length = content_limit
  while length > math.max(content_limit - 3, 0) and math.floor(string.byte(content, length + 1) / 64) == 2 do
    length = length - 1
  end
  return string.sub(content, 1, length)
end

-- Returns whether there is room for another row.
local function add_row(id, fields, first, second, third)
  local content = value_of(fields, 'content') or false
  local is_cut = content and #content > content_limit
  rows[#rows + 1] = {
    id,
    value_of(fields, 'messageId') or id,
    is_cut and cut(content) or content,
    is_cut and 1 or 0,
    value_of(fields, 'options') or '',
    first,
    second or '',
    third or '',
  }
  bytes = bytes + size_of(fields)
  return #rows < limit and bytes <= BYTE_BUDGET
end

local function add_dead_letter(id, fields)
  return add_row(id, fields, value_of(fields, 'reason') or 'failed', value_of(fields, 'error'))
end
