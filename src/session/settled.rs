//! Waits for channels to settle, all at one moment.
//!
//! No script can read two channels, and work may pass from one that is yet to be read to one that has been. So all are
//! read twice. If none had work either time, and none gave out a message in between, then none had any between the two.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::Session;
use crate::error::{Code, Error, Result};
use crate::redis::{FaultKind, Reply};
use crate::store::{Channel, Depth, Survey, Unrelayed, budget};

/// Polls begin at once, and slow down to this.
const MAX_PAUSE: Duration = Duration::from_millis(50);

pub enum Scope {
    Channel(String),
    /// These, and all that the adapter has subscribed to or sent anything to.
    Adapter(Vec<String>),
}

impl Scope {
    fn channel(&self) -> Option<&str> {
        if let Self::Channel(name) = self { Some(name) } else { None }
    }
}

/// A channel at one instant.
pub(super) struct Look {
    pub channel: Channel,
    pub now_ms: u64,
    pub survey: Survey,
    pub unrelayed: Unrelayed,
    has_publishes: bool,
}

/// Why a channel has not settled.
pub(super) type Cause = &'static str;

/// A timeout that may span several waits.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub limit: Option<Duration>,
    pub start: Instant,
}

impl Look {
    pub fn is_past(&self, time: Option<u64>) -> bool {
        time.is_some_and(|time| time <= self.now_ms)
    }

    fn work_on_its_way(&self) -> Option<Cause> {
        first_of([
            (self.has_publishes, "a publish is on its way"),
            (self.unrelayed.is_under_way, "children or their ends are on their way"),
        ])
    }

    fn unfinished_work(&self) -> Option<Cause> {
        let survey = &self.survey;
        let has_work = survey.first_unread.is_some() || self.is_past(survey.first_due);
        let has_subscriber = !(survey.heartbeats.is_empty() && survey.consumers.is_empty());
        first_of([
            (survey.active > 0, "a message is active"),
            (has_work && survey.paused, "messages wait, and it is paused"),
            (has_work && !has_subscriber, "messages wait, and it has no subscriber"),
            (has_work, "messages wait"),
            (survey.is_retry_awaited, "a group waits for a retry"),
            (self.unrelayed.retry_at.is_some(), "children wait for room in their channel"),
        ])
    }
}

pub(super) fn first_of<const N: usize>(causes: [(bool, Cause); N]) -> Option<Cause> {
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

/// It differs between two looks if a message has been stored in a line or given out meanwhile.
pub(super) fn marks_of(looks: &[Look]) -> Vec<(String, String)> {
    looks.iter().map(|look| (look.channel.name.clone(), look.survey.mark.clone())).collect()
}

impl Session {
    /// Returns when nothing is waiting, active or due, nor on its way from this adapter or one of the channels.
    pub async fn settled(&self, scope: &Scope, limit: Option<Duration>) -> Result<()> {
        let patience = Patience { limit, start: Instant::now() };
        self.until_still(scope, patience, true, Look::unfinished_work).await.map(drop)
    }

    pub fn announce_publishes(&self, channel: String, change: i32) {
        let mut announced = self.announced.lock();
        match announced.remove(&channel).unwrap_or(0) + change {
            ..=0 => {}
            count => _ = announced.insert(channel, count),
        }
    }

    /// Returns the channels as they were when nothing was on its way, and `work_in` found none. An outage is waited out.
    /// `awaits_room` tells whether the rows of an outbox that Redis has refused count too.
    pub(super) async fn until_still(
        &self,
        scope: &Scope,
        patience: Patience,
        awaits_room: bool,
        work_in: impl Fn(&Look) -> Option<Cause>,
    ) -> Result<Vec<Look>> {
        let (start, mut before) = (Instant::now(), None);
        let mut last: Option<(Option<String>, Cause)> = None;
        let waiting = async {
            loop {
                match self.look_at_all(scope, &work_in).await? {
                    Ok(looks) => {
                        let marks = Some(marks_of(&looks));
                        match std::mem::replace(&mut before, marks) {
                            earlier if earlier == before => return Ok(looks),
                            // Between two looks, so that a row is seen either in its table or in its channel.
                            _ if self.has_outbox_rows(scope, awaits_room).await => {
                                (before, last) = (None, Some((None, "rows wait in an outbox")));
                            }
                            None => continue,
                            Some(_) => {}
                        }
                    }
                    Err((name, cause)) => (before, last) = (None, Some((Some(name), cause))),
                }
                sleep((start.elapsed() / 4).min(MAX_PAUSE)).await;
            }
        };
        let Some(limit) = patience.limit else { return waiting.await };
        let ended = timeout(limit.saturating_sub(patience.start.elapsed()), waiting).await;
        ended.unwrap_or_else(|_| {
            let (name, cause) =
                last.map_or((None, String::new()), |(name, cause)| (name, format!(": {cause}")));
            let what = name
                .as_deref()
                .or(scope.channel())
                .map_or("the queue".to_owned(), |it| format!("channel {it:?}"));
            Err(Error::new(
                Code::Timeout,
                format!("{what} has not settled within {} ms{cause}", limit.as_millis()),
            ))
        })
    }

    async fn has_outbox_rows(&self, scope: &Scope, counts_held: bool) -> bool {
        let outboxes = self.outboxes.lock().clone();
        join_all(outboxes.iter().map(|outbox| outbox.has_rows(scope.channel(), counts_held)))
            .await
            .contains(&true)
    }

    /// Ends at the first channel that has work, with its name.
    async fn look_at_all(
        &self,
        scope: &Scope,
        work_in: &impl Fn(&Look) -> Option<Cause>,
    ) -> Result<std::result::Result<Vec<Look>, (String, Cause)>> {
        let (mut channels, mut looks) = (self.channels_in(scope)?.into_iter(), Vec::new());
        while channels.len() > 0 {
            let some = Vec::from_iter(channels.by_ref().take(budget::MAX_CHANNELS));
            let answers = join_all(some.iter().map(|channel| self.look_at(channel, scope))).await;
            for (channel, answer) in some.into_iter().zip(answers) {
                let look = match answer {
                    Ok((has_publishes, now_ms, survey, unrelayed)) => {
                        Look { channel, now_ms, survey, unrelayed, has_publishes }
                    }
                    Err(fault) if fault.is_outage() || fault.kind == FaultKind::OlderRelease => {
                        return Ok(Err((channel.name, "Redis does not serve it")));
                    }
                    Err(fault) => return Err(channel.error(fault)),
                };
                if let Some(cause) = work_in(&look).or_else(|| look.work_on_its_way()) {
                    return Ok(Err((look.channel.name, cause)));
                }
                looks.push(look);
            }
        }
        Ok(Ok(looks))
    }

    async fn look_at(&self, channel: &Channel, scope: &Scope) -> Reply<(bool, u64, Survey, Unrelayed)> {
        // In the order in which a publish passes, so that it is seen in one of the three places.
        let has_publishes =
            self.announced.lock().contains_key(&channel.name) || self.publisher.has_unsettled(&channel.name);
        let store = self.context.store(channel);
        let (now_ms, survey) = tokio::try_join!(store.now_ms(), store.survey(Depth::Roster))?;
        let unrelayed = match survey.first_errand {
            Some(_) => store.unrelayed(scope.channel(), now_ms).await?,
            None => Unrelayed::default(),
        };
        Ok((has_publishes, now_ms, survey, unrelayed))
    }

    fn channels_in(&self, scope: &Scope) -> Result<Vec<Channel>> {
        let context = &self.context;
        let mut names = match scope {
            Scope::Channel(name) => return Ok(vec![context.channel(name)?]),
            Scope::Adapter(names) => BTreeSet::from_iter(names.iter().cloned()),
        };
        names.extend(self.consumers.lock().iter().map(|consumer| consumer.channel().name.clone()));
        names.extend(self.announced.lock().keys().cloned());
        names.extend(context.metrics.channels().into_iter().map(|(name, _)| name));
        // Nothing can be stored under a name that is refused.
        Ok(names.iter().filter_map(|name| context.channel(name).ok()).collect())
    }
}
