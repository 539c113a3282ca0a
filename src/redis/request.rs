//! A command. A script is called by its hash, and sent whole when a server does not have it.

use std::time::Duration;

use redis::{Arg, Cmd};

/// From this size on, it is costly to send a command again.
pub(super) const LARGE_BYTES: usize = 64 << 10;

pub struct Script {
    source: String,
    hash: String,
}

impl Script {
    pub fn new(source: String) -> Self {
        Self { hash: sha1_smol::Sha1::from(&source).digest().to_string(), source }
    }

    pub fn call(&'static self, keys: &[String]) -> Request {
        self.call_with_room(keys, 1, 0)
    }

    /// Reserves memory for that many further `arguments`, which have `bytes` in all.
    pub fn call_with_room(&'static self, keys: &[String], arguments: usize, bytes: usize) -> Request {
        const HEAD_BYTES: usize = 256;
        let key_bytes: usize = keys.iter().map(String::len).sum();
        let mut command = Cmd::with_capacity(3 + keys.len() + arguments, HEAD_BYTES + key_bytes + bytes);
        command.arg("EVALSHA").arg(&self.hash).arg(keys.len()).arg(keys);
        Request { script: Some(self), ..Request::from(command) }
    }
}

#[derive(Clone)]
pub struct Request {
    pub command: Cmd,
    script: Option<&'static Script>,
    /// Sent straight after it on the same connection; its reply comes in an array with the first.
    pub follow_up: Option<Cmd>,
    /// Whether it does no harm to run it twice.
    pub may_resend: bool,
    /// How long Redis may rightly leave it unanswered.
    pub blocks_for: Duration,
}

impl Request {
    pub fn arg(&mut self, value: impl redis::ToRedisArgs) -> &mut Self {
        self.command.arg(value);
        self
    }

    pub fn block(&mut self, time: Duration) -> &mut Self {
        self.blocks_for = time;
        self.arg("BLOCK").arg(time.as_millis() as u64)
    }

    /// `EVAL` also loads the script, and needs no permission for `SCRIPT`.
    pub fn with_source(&self) -> Option<Cmd> {
        let mut command = redis::cmd("EVAL");
        command.arg(&self.script?.source);
        words(&self.command).skip(2).for_each(|word| _ = command.arg(word));
        Some(command)
    }

    /// The script's hash, if this calls a script with large arguments.
    pub(super) fn large_script(&self) -> Option<&'static str> {
        self.script.filter(|_| size(&self.command) >= LARGE_BYTES).map(|script| script.hash.as_str())
    }
}

pub(super) fn words(command: &Cmd) -> impl Iterator<Item = &[u8]> {
    command.args_iter().filter_map(|word| if let Arg::Simple(bytes) = word { Some(bytes) } else { None })
}

pub(super) fn size(command: &Cmd) -> usize {
    words(command).map(<[u8]>::len).sum()
}

impl From<Cmd> for Request {
    fn from(command: Cmd) -> Self {
        Self { command, script: None, follow_up: None, may_resend: true, blocks_for: Duration::ZERO }
    }
}

/// A plain command from its words.
macro_rules! command {
    ($name:expr $(, $argument:expr)*) => {{
        #[allow(unused_mut)]
        let mut command = ::redis::cmd($name);
        $(command.arg($argument);)*
        $crate::redis::Request::from(command)
    }};
}
pub(crate) use command;
