-- Tells consumers that what they have read ahead is cleared too.
--   cutoff  of the `clear`

state.cleared, state.used = request.cutoff, Clock.now()
Writes.save_state()
Writes.commit()
Notify.consumers('cancel')
return 1
