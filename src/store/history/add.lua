-- Adds a consumer's latest work to a minute of the history, which replaces the same minute of the day before.
--   slot     the minute's field
--   work     a `Minute` as it is stored, with the time as its PEAK_AT
--   life_ms  of the whole history

local AT, SINCE, FIRST_SUM, LAST_SUM, PEAK, PEAK_AT = 1, 2, 3, 7, 8, 9

return Receipts.once(function()
  local minute = request.work
  minute[PEAK] = Room.count_live()
  local stored = decoded(call('HGET', keys.history, request.slot) or '')
  if stored[AT] == minute[AT] then
    minute[SINCE] = math.min(minute[SINCE], stored[SINCE])
    for field = FIRST_SUM, LAST_SUM do minute[field] = minute[field] + stored[field] end
    if stored[PEAK] > minute[PEAK] then minute[PEAK], minute[PEAK_AT] = stored[PEAK], stored[PEAK_AT] end
  end
  call('HSET', keys.history, request.slot, cjson.encode(minute))
  call('PEXPIRE', keys.history, request.life_ms .. '')
  return ''
end)
