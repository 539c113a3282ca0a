//! Catches a mistyped channel, which Redis would show as an empty one.

use std::time::Duration;

use tokio::time::timeout;

use super::Cli;
use super::arguments::{Command, Configure};
use super::output::note;
use super::schedules::Schedules;
use crate::admin;
use crate::error::{Error, Result};
use crate::text::nearest;

/// Finding the other names scans the whole database, and a hint is not worth a long wait.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);

impl Cli {
    pub(super) async fn check_channels(&self, command: &Command, names: &[String]) -> Result<()> {
        let context = self.context();
        for name in names {
            let operator = self.operator(name)?;
            let store = operator.store();
            if store.exists().await.map_err(|fault| store.channel.error(fault))? {
                continue;
            }
            // A kept outcome can be all that is left of a channel.
            if let Command::Status(message) | Command::Message(message) = command
                && operator.status(message.id.clone()).await?.is_some()
            {
                continue;
            }
            // So can the log of the change that emptied it.
            if let Command::Changes { .. } = command
                && !operator.changes().await?.is_empty()
            {
                continue;
            }
            let found = timeout(SEARCH_TIMEOUT, admin::channels(&self.session)).await;
            let known = found.ok().and_then(Result::ok).unwrap_or_default();
            let slip = known.iter().map(String::as_str).find(|known| is_slip(name, known));
            let hint = match slip.or_else(|| nearest(name, known.iter().map(String::as_str))) {
                Some(nearest) => format!("did you mean {nearest:?}?"),
                None => "`stats` lists the channels".to_owned(),
            };
            let problem = format!("there is no channel {name:?}{}; {hint}", context.config.prefix.mention());
            // These may come before a channel's first use.
            match (command, slip) {
                (Command::Configure(Configure { changes, .. }), _) if changes.is_empty() => {
                    return Err(Error::argument(problem));
                }
                (Command::Schedule(Schedules::Set(set)), _) if set.new || slip.is_none() => {}
                (Command::Publish(_), Some(_)) => note(&format!("warning: so far {problem}")),
                (
                    Command::Schedule(Schedules::Set(_))
                    | Command::Pause { new: false, .. }
                    | Command::Configure(Configure { new: false, .. }),
                    Some(_),
                ) => {
                    return Err(Error::argument(format!("{problem} If not, add --new")));
                }
                (Command::Publish(_) | Command::Pause { .. } | Command::Configure(_), _)
                | (Command::Stats { watch: true, .. }, None) => {}
                _ => return Err(Error::argument(problem)),
            }
        }
        Ok(())
    }
}

/// One letter is off, or the application's name, which the host puts in front, is left out. Channels that differ in
/// a number are siblings.
fn is_slip(name: &str, known: &str) -> bool {
    let (name, known) = (name.to_lowercase(), known.to_lowercase());
    let letters = |text: &str| text.replace(|each: char| each.is_ascii_digit(), "");
    name == known
        || known
            .strip_suffix(&name)
            .is_some_and(|prefix| prefix.ends_with(|end: char| !end.is_alphanumeric()))
        || (strsim::osa_distance(&name, &known) == 1 && letters(&name) != letters(&known))
}
