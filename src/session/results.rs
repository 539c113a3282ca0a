//! Those who wait for a message's result. Each asks about its message when a notice names it, and once a second in
//! case one was lost. The questions of one channel go to Redis together.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::model::readings_of;
use crate::redis::{FaultKind, Reply};
use crate::store::{Channel, MessageState, MessageStatus, Store, budget};
use crate::text::{gist, shorten};

const POLL_INTERVAL_MS: u64 = 1000;
/// More awaited messages than this stretch a channel's interval, so that waiting costs Redis little.
const POLLS_PER_INTERVAL: u64 = 2000;

#[derive(Default)]
pub struct Results {
    by_stream: Mutex<HashMap<String, Weak<ChannelWaiters>>>,
}

type Answer = oneshot::Sender<Reply<Option<MessageStatus>>>;

/// One channel's waiters. It lives as long as one of them does.
#[derive(Default)]
struct ChannelWaiters {
    /// By message, and then by the `Notify`'s address, so that one of many leaves without a search.
    wakers: Mutex<HashMap<String, HashMap<usize, Arc<Notify>>>>,
    questions: Mutex<VecDeque<(String, Answer)>>,
    /// Locked by the waiter that sends the next batch of questions.
    sending: tokio::sync::Mutex<()>,
}

struct Waiter {
    waiters: Arc<ChannelWaiters>,
    message_id: String,
    woken: Arc<Notify>,
}

impl Results {
    /// What the handler returned, as JSON text.
    pub async fn result(
        &self,
        context: &Context,
        channel: &Channel,
        id: &str,
        mut on_progress: impl FnMut(&str),
    ) -> Result<Option<String>> {
        let error_of = |code, text: &str| {
            channel.error(Error::new(code, format!("message {:?} {text}", shorten(id, 100))))
        };
        let fail = |code, text: &str| Err(error_of(code, text));
        for message_id in readings_of(id)? {
            let waiter = self.join(channel, message_id);
            let last = waiter.until_ended(context, channel, &mut on_progress).await;
            let Some(MessageStatus { state, result, error, .. }) =
                last.map_err(|fault| channel.error(fault))?
            else {
                continue;
            };
            return match (state, error) {
                (MessageState::Done, None) => Ok(result),
                (MessageState::Done, Some(error)) => {
                    fail(Code::InvalidResult, &format!("is done, but {error}"))
                }
                (MessageState::Dead, error) => {
                    let text = format!("is a dead letter: {}", gist(error.as_deref().unwrap_or_default()));
                    Err(Error { cause: error, ..error_of(Code::MessageFailed, &text) })
                }
                (MessageState::Cancelled, _) => fail(Code::Cancelled, "was cancelled"),
                _ => fail(Code::NotFound, "will leave no result, since it was published without keep"),
            };
        }
        fail(
            Code::NotFound,
            "is not known: it was deleted, or it has ended and its outcome is not kept (see keep), or it is still in an inbox or outbox",
        )
    }

    pub fn wake(&self, stream: &str, message_ids: &[String]) {
        let Some(waiters) = self.by_stream.lock().get(stream).and_then(Weak::upgrade) else { return };
        let wakers = waiters.wakers.lock();
        message_ids
            .iter()
            .filter_map(|id| wakers.get(id))
            .flat_map(HashMap::values)
            .for_each(|woken| woken.notify_one());
    }

    pub fn wake_all(&self) {
        for waiters in self.by_stream.lock().values().filter_map(Weak::upgrade) {
            waiters.wakers.lock().values().flat_map(HashMap::values).for_each(|woken| woken.notify_one());
        }
    }

    fn join(&self, channel: &Channel, message_id: String) -> Waiter {
        let mut all = self.by_stream.lock();
        let waiters = all.get(&channel.keys.stream).and_then(Weak::upgrade).unwrap_or_else(|| {
            if all.len() == all.capacity() {
                all.retain(|_, waiters| waiters.strong_count() > 0);
            }
            let waiters = Arc::default();
            all.insert(channel.keys.stream.clone(), Arc::downgrade(&waiters));
            waiters
        });
        let woken = Arc::new(Notify::new());
        waiters
            .wakers
            .lock()
            .entry(message_id.clone())
            .or_default()
            .insert(Arc::as_ptr(&woken).addr(), woken.clone());
        Waiter { waiters, message_id, woken }
    }
}

impl Waiter {
    /// Returns when there is no outcome left to wait for. An outage is waited out.
    async fn until_ended(
        &self,
        context: &Context,
        channel: &Channel,
        on_progress: &mut impl FnMut(&str),
    ) -> Reply<Option<MessageStatus>> {
        let mut told = None;
        loop {
            match self.ask(context.store(channel)).await {
                Ok(Some(status)) => {
                    if let Some(progress) = status.progress.as_ref().filter(|_| status.progress != told) {
                        on_progress(progress);
                        told = Some(progress.clone());
                    }
                    if !status.is_kept || status.state == MessageState::Dead {
                        return Ok(Some(status));
                    }
                }
                Err(fault) if fault.is_outage() || fault.kind == FaultKind::OlderRelease => {}
                unknown_or_refused => return unknown_or_refused,
            }
            // All poll at the same times, so that their questions make full batches.
            let interval_ms = self.waiters.poll_interval_ms();
            let wait_ms = interval_ms - context.started.elapsed().as_millis() as u64 % interval_ms;
            let _ = timeout(Duration::from_millis(wait_ms), self.woken.notified()).await;
        }
    }

    async fn ask(&self, store: Store<'_>) -> Reply<Option<MessageStatus>> {
        loop {
            let (sender, mut answer) = oneshot::channel();
            self.waiters.questions.lock().push_back((self.message_id.clone(), sender));
            let answer = loop {
                tokio::select! {
                    biased;
                    answer = &mut answer => break answer,
                    sending = self.waiters.sending.lock() => {
                        self.waiters.send_questions(store).await;
                        drop(sending);
                    }
                }
            };
            // There is none when the waiter that was sending this question has given up.
            if let Ok(answer) = answer {
                return answer;
            }
        }
    }
}

impl ChannelWaiters {
    fn poll_interval_ms(&self) -> u64 {
        POLL_INTERVAL_MS * (self.wakers.lock().len() as u64).div_ceil(POLLS_PER_INTERVAL).max(1)
    }

    async fn send_questions(&self, store: Store<'_>) {
        let (message_ids, mut senders): (Vec<_>, VecDeque<_>) = {
            let mut questions = self.questions.lock();
            let count = questions.len().min(budget::MAX_ENTRIES);
            questions.drain(..count).unzip()
        };
        while let Some(rest) =
            message_ids.get(message_ids.len() - senders.len()..).filter(|rest| !rest.is_empty())
        {
            let answers = match store.statuses(rest).await {
                Ok(statuses) => statuses.into_iter().map(Ok).collect(),
                Err(fault) => vec![Err(fault); rest.len()],
            };
            for answer in answers {
                if let Some(sender) = senders.pop_front() {
                    _ = sender.send(answer);
                }
            }
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut wakers = self.waiters.wakers.lock();
        let Some(of_message) = wakers.get_mut(&self.message_id) else { return };
        of_message.remove(&Arc::as_ptr(&self.woken).addr());
        if of_message.is_empty() {
            wakers.remove(&self.message_id);
        }
    }
}
