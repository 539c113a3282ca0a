//! Asks Redis whether debounced messages may start.

use std::sync::Arc;

use crate::consumer::ledger::{Chore, Ledger, Need};
use crate::consumer::state::State;

pub async fn run(state: Arc<State>) {
    loop {
        state.until(Need::Chore(Chore::AskToStart)).await;
        let asked = state.change(Ledger::begin_asking_to_start);
        if !asked.is_empty() {
            let answers = state.persist(|| state.store().start(state.name(), &asked)).await;
            state.change(|ledger| ledger.answered_to_start(&asked, answers));
        }
    }
}
