-- Tells consumers that what they have read ahead is cleared too.
--   mark  of the messages that are

state.cleared, state.used = request.mark, now()
save_state()
commit()
notify('cancel')
return 1
