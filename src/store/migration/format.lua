-- The key `format` has the format's number. For a channel that has had an older format, the ids follow up to which
-- `migrate.lua` has walked its stream and its dead letters.

-- Nil if none is stored.
Format.STORED = tonumber(match(stored_format or '', '^%d+') or '')
