//! Decides what the steps of one attempt do: which start, which settle and in what order, and when the message parks.
//! Like the ledger, which owns it, it does no I/O and reads no clock.
//!
//! JavaScript reports each call of a step. Whenever its promise callbacks have all run, it asks `Run::advance` what to
//! do next. A file imports only from those below it in this list.

// More methods of `Run`.
mod advance;

mod waits;

mod children;

mod run;

// What Redis has, and what is still to be written there.
mod journal;

pub use self::advance::{Instruction, Standing, StepAction};
pub use self::run::{HandlerEnd, Leaving, Run, StepEnd};
