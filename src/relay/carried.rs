//! What has come of taking errands to several channels, of which some may be out of reach.

use crate::redis::{Fault, Reply};

#[derive(Default)]
pub struct Carried<Done> {
    pub done: Done,
    /// The channels that have errands of their own now.
    pub with_errands: Vec<String>,
    /// The errands for a channel that failed are due again after a while.
    pub fault: Option<Fault>,
}

impl<Done> Carried<Done> {
    /// Takes what is done in one channel, and whether that has errands now.
    pub fn add<Part: IntoIterator>(&mut self, channel: &str, result: Reply<(Part, bool)>)
    where
        Done: Extend<Part::Item>,
    {
        match result {
            Ok((done, has_errands)) => {
                self.done.extend(done);
                self.with_errands.extend(has_errands.then(|| channel.to_owned()));
            }
            Err(fault) => self.fault = Some(Fault::new(fault.kind, format!("channel {channel:?}: {fault}"))),
        }
    }
}
