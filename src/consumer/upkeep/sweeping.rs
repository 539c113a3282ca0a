//! Removes what has expired and mends lines that are stuck, a slice after each survey that calls for it.

use std::sync::Arc;

use crate::consumer::ledger::{Ledger, Need, Sweeping};
use crate::consumer::state::State;
use crate::store::Sweep;

pub async fn run(state: Arc<State>) {
    let sweeping = async {
        let (store, mut faults, mut sweep) =
            (state.store(), state.context.fault_tracker(&state.channel), Sweep::default());
        loop {
            state.until(Need::Sweep).await;
            if state.change(Ledger::take_sweep) == Some(Sweeping::Whole) {
                state.persist(|| store.sweep_all(false)).await;
                continue;
            }
            match store.sweep(&mut sweep).await {
                Ok(has_more) => {
                    faults.succeeded();
                    if has_more {
                        state.change(|ledger| ledger.ask_for_sweep(Sweeping::Slice));
                    }
                }
                // The next survey calls for it again.
                Err(fault) if fault.is_outage() => {}
                // The same fault may have kept a group from being woken. The channel then looks quiet and no survey
                // comes soon, so try again from here.
                Err(fault) => {
                    tokio::time::sleep(faults.failed(&fault, false)).await;
                    state.change(|ledger| ledger.ask_for_sweep(Sweeping::Slice));
                }
            }
        }
    };
    state.unless_stopped(sweeping).await;
}
