//! An outbox: its statements, and its relay, which has JavaScript run them.

use std::sync::Arc;

use napi::bindgen_prelude::{FnArgs, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode::NonBlocking;
use napi_derive::napi;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::adapter::Adapter;
use super::session::Session;
use crate::config::Config;
use crate::model::{Outgoing, PublishExtras};
use crate::outbox::{Answer, Backlog, Database, NewRow, Statement, Table, relay};

#[napi]
pub struct OutboxTable {
    config: Arc<Config>,
    table: Table,
}

#[napi(object, object_from_js = false)]
pub struct OutboxSetUp {
    pub find: Statement,
    pub create: Statement,
    pub check: Statement,
    pub is_unfit: Option<Statement>,
}

#[napi(object, object_from_js = false)]
pub struct OutboxInsert {
    pub statement: Statement,
    pub message_id: Option<String>,
}

#[napi]
impl OutboxTable {
    #[napi(constructor, catch_unwind)]
    pub fn new(adapter: &Adapter, options: String) -> napi::Result<Self> {
        Ok(Self { table: Table::new(&options, &adapter.config)?, config: adapter.config.clone() })
    }

    #[napi(catch_unwind)]
    pub fn set_up(&self) -> OutboxSetUp {
        OutboxSetUp {
            find: self.table.find(),
            create: self.table.create(),
            check: self.table.check(),
            is_unfit: self.table.is_unfit(),
        }
    }

    #[napi(catch_unwind)]
    pub fn insert(
        &self,
        channel: String,
        content: String,
        options: String,
        extras: Option<String>,
    ) -> napi::Result<OutboxInsert> {
        let extras = extras.as_deref().map(PublishExtras::parse).transpose()?.map(Box::new);
        let row = NewRow::new(&self.config, &channel, Outgoing { content, options, extras })?;
        Ok(OutboxInsert { message_id: row.message_id.clone(), statement: self.table.insert(row) })
    }

    /// Each call of `ask` wants an `answer`. `ended` is called last, for whatever reason the relay ends.
    #[napi(catch_unwind)]
    pub fn relay(
        &self,
        session: &Session,
        ask: Function<FnArgs<(u32, Statement)>, ()>,
        ended: Function<(), ()>,
    ) -> napi::Result<OutboxRelay> {
        let ask = ask.build_threadsafe_function::<FnArgs<(u32, Statement)>>().weak::<true>().build()?;
        let ended = ended.build_threadsafe_function::<()>().build()?;
        let ended = OnDrop(move || _ = ended.call((), NonBlocking));
        let ((answers, answered), stop) = (unbounded_channel(), CancellationToken::new());
        let database = Arc::new(Database::new(
            move |number, statement| _ = ask.call((number, statement).into(), NonBlocking),
            answered,
        ));
        session.inner.note_outbox(Backlog::new(self.table.clone(), &database));
        let context = &session.inner.context;
        let relaying = relay(context.clone(), self.table.clone(), database, stop.clone());
        context.tasks.spawn(async move {
            let _ended = ended;
            relaying.await;
        });
        Ok(OutboxRelay { answers, stop })
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[napi]
pub struct OutboxRelay {
    answers: UnboundedSender<Answer>,
    stop: CancellationToken,
}

#[napi]
impl OutboxRelay {
    /// With the statement's rows, or else with what went wrong.
    #[napi(catch_unwind)]
    pub fn answer(&self, number: u32, rows: Vec<Vec<String>>, problem: Option<String>) {
        _ = self.answers.send((number, problem.map_or(Ok(rows), Err)));
    }

    #[napi(catch_unwind)]
    pub fn stop(&self) {
        self.stop.cancel();
    }
}
