//! Results go to standard output and remarks to standard error. Whatever users wrote stays text in both.

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdin, stdout};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::text::{is_steering, printable};

static WRITE_FAILURE: OnceLock<std::io::Error> = OnceLock::new();

pub struct Output {
    pub is_json: bool,
}

impl Output {
    /// Returns false when nobody reads the output any more.
    pub fn show(&self, value: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> bool {
        if self.is_json { print_json(value) } else { lines().iter().all(|line| print(line)) }
    }

    pub fn clear_screen(&self) {
        if !self.is_json {
            let _ = stdout().write_all(if stdout().is_terminal() { b"\x1b[H\x1b[2J" } else { b"\n" });
        }
    }
}

pub fn print(line: &str) -> bool {
    write_line(&printable(line))
}

fn write_line(line: &str) -> bool {
    let Err(error) = writeln!(stdout(), "{line}") else { return true };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.kind() != ErrorKind::BrokenPipe {
        _ = WRITE_FAILURE.set(error);
    }
    false
}

/// Why the results are cut short, if they are.
pub fn write_failure() -> Option<&'static std::io::Error> {
    WRITE_FAILURE.get()
}

pub fn note(line: &str) {
    let _ = writeln!(stderr(), "{}", printable(line));
}

/// On one line. A payload's own line breaks can only stand between its values, and the rest only in strings.
pub fn print_json(value: &impl Serialize) -> bool {
    let mut line = String::new();
    for character in serde_json::to_string(value).unwrap_or_default().chars() {
        match character {
            '\n' | '\r' | '\t' => line.push(' '),
            _ if is_steering(character) => line += &format!("\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    write_line(&line)
}

pub fn confirm(question: &str) -> Result<bool> {
    if !stdin().is_terminal() {
        return Err(Error::argument(format!("{question} There is no terminal to ask on, so add --yes")));
    }
    let _ = write!(stderr(), "{} [y/N] ", printable(question));
    let mut answer = String::new();
    Ok(stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A line a second on standard error, for work that takes longer than that.
pub struct Progress {
    verb: &'static str,
    total: u64,
    shown: Mutex<Instant>,
}

impl Progress {
    pub fn new(verb: &'static str, total: u64) -> Self {
        Self { verb, total, shown: Mutex::new(Instant::now()) }
    }

    pub fn reached(&self, count: u64) {
        let mut shown = self.shown.lock();
        if shown.elapsed() >= Duration::from_secs(1) {
            *shown = Instant::now();
            note(&format!("{} {count} of {}…", self.verb, self.total));
        }
    }
}
