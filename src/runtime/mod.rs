//! Where tasks run.
//!
//! All of them can run on the background thread. But to wake that thread for a request, and JavaScript's for the
//! reply, takes longer than a round trip to a nearby Redis. So a task that tells `note_load` of lone messages is
//! *light*: it runs in the foreground, which is the JavaScript thread's own event loop, and that loop reads its
//! socket too. Whatever the loop leaves undone for 10 ms, the background thread takes over.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod deadline;
#[cfg_attr(not(target_os = "linux"), path = "no_foreground.rs")]
mod foreground;
mod scheduler;
mod threads;

pub use self::deadline::done_by;
pub use self::foreground::*;
pub use self::scheduler::{Scheduler, is_light, note_load, set_light, stay_light_if};
pub use self::threads::{compute, handle, on_file_thread};
