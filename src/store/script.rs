//! Lua scripts, called by their hash and sent whole when a server does not have them.

use redis::{Arg, Cmd};

pub struct Script {
    source: String,
    hash: String,
}

/// A static script made of these files of `lua/`.
macro_rules! script {
    ($($file:literal),+) => {{
        static SCRIPT: std::sync::LazyLock<$crate::store::script::Script> = std::sync::LazyLock::new(|| {
            $crate::store::script::Script::new(&[$(include_str!(concat!("lua/", $file, ".lua"))),+])
        });
        &*SCRIPT
    }};
}
pub(super) use script;

impl Script {
    pub fn new(files: &[&str]) -> Self {
        let source = files.join("\n");
        Self { hash: sha1_smol::Sha1::from(&source).digest().to_string(), source }
    }

    pub fn call(&'static self, keys: &[&str]) -> Request {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.hash).arg(keys.len()).arg(keys);
        Request { script: Some(self), ..Request::from(command) }
    }
}

pub struct Request {
    pub command: Cmd,
    script: Option<&'static Script>,
    /// Sent straight after it on the same connection; its reply comes in an array with the first.
    pub follow_up: Option<Cmd>,
}

impl Request {
    pub fn arg(&mut self, value: impl redis::ToRedisArgs) -> &mut Self {
        self.command.arg(value);
        self
    }

    /// `EVAL` also loads the script, and needs no permission for `SCRIPT`.
    pub fn with_source(&self) -> Option<Cmd> {
        let mut command = redis::cmd("EVAL");
        command.arg(&self.script?.source);
        for argument in self.command.args_iter().skip(2) {
            if let Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        Some(command)
    }
}

impl From<Cmd> for Request {
    fn from(command: Cmd) -> Self {
        Self { command, script: None, follow_up: None }
    }
}

/// A plain command from its words.
macro_rules! command {
    ($name:expr $(, $argument:expr)*) => {{
        #[allow(unused_mut)]
        let mut command = redis::cmd($name);
        $(command.arg($argument);)*
        $crate::store::script::Request::from(command)
    }};
}
pub(super) use command;
