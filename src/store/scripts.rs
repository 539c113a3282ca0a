//! The table of scripts: each one's file, why it may be sent again, and what it needs of the channel.
//!
//! A script declares the keys that it can reach. While a slot migrates, only one with a single key gets through.

use std::sync::LazyLock;

use super::FORMAT;
use super::budget::{MAX_BYTES, MAX_ENTRIES};
use super::linking::{link, names};
use crate::redis;
use crate::store::Key;

pub struct Script {
    pub linked: LazyLock<Linked>,
    pub resend: Resend,
}

pub struct Linked {
    pub lua: redis::Script,
    pub keys: Vec<Key>,
}

/// Why running a script twice does no harm, as happens when its reply is lost.
#[derive(PartialEq)]
pub enum Resend {
    ReadsOnly,
    /// The second run finds its work done.
    Idempotent,
    /// It acts only on a delivery that the first run ended.
    Fenced,
    /// It leaves a receipt, by which it knows a second run.
    Receipt,
    /// Its reply has messages, which the caller must look for if that is lost; or it may go undone.
    Never,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Needs {
    Nothing,
    /// It knows one stream, and is given that of the turns.
    Turns,
    State,
    /// The channel is migrated first.
    Format,
    /// So is one of format 1 with no more than its stream and dead letters.
    Names,
}

macro_rules! scripts {
    ($($name:ident: $file:literal, $resend:ident, $needs:ident;)*) => {$(
        pub static $name: Script = Script {
            linked: LazyLock::new(|| assemble(include_str!($file), Needs::$needs)),
            resend: Resend::$resend,
        };
    )*};
}

scripts! {
    PUBLISH:         "publish/publish.lua",    Receipt,    Format;
    PUBLISH_PLAIN:   "publish/plain.lua",      Receipt,    Nothing;
    CREATE_GROUP:    "take/create_group.lua",  Idempotent, Nothing;
    MEASURE:         "take/measure.lua",       ReadsOnly,  Nothing;
    CLAIM:           "take/claim.lua",         Never,      Nothing;
    TURNS:           "take/turns.lua",         Never,      Format;
    START:           "take/start.lua",         Idempotent, State;
    RECOVER:         "take/recover.lua",       Never,      State;
    SWEEP:           "take/sweep.lua",         Idempotent, Format;
    PROMOTE:         "take/promote.lua",       Idempotent, Format;
    ACKNOWLEDGE:     "settle/acknowledge.lua", Idempotent, Nothing;
    SUCCEED:         "settle/succeed.lua",     Idempotent, State;
    PUT_BACK:        "settle/put_back.lua",    Receipt,    State;
    MOVE:            "settle/move.lua",        Fenced,     State;
    RENEW:           "lease/renew.lua",        Idempotent, Nothing;
    RENEW_TURNS:     "lease/renew.lua",        Idempotent, Turns;
    REGISTER:        "lease/register.lua",     Idempotent, Nothing;
    FORGET:          "lease/forget.lua",       Idempotent, Nothing;
    STATUS:          "follow/status.lua",      ReadsOnly,  Names;
    NOTE_PROGRESS:   "follow/progress.lua",    Fenced,     State;
    CANCEL:          "follow/cancel.lua",      Receipt,    Names;
    ANSWER:          "follow/answer.lua",      Idempotent, Nothing;
    SET_SCHEDULE:    "schedule/set.lua",       Idempotent, Nothing;
    REMOVE_SCHEDULE: "schedule/remove.lua",    Receipt,    State;
    DUE_SCHEDULES:   "schedule/due.lua",       ReadsOnly,  Nothing;
    FIRE:            "schedule/fire.lua",      Receipt,    Format;
    LIST_SCHEDULES:  "schedule/list.lua",      ReadsOnly,  Nothing;
    LOOK:            "restore/look.lua",       Idempotent, Nothing;
    RESTORE:         "restore/restore.lua",    Idempotent, Nothing;
    RECORD_WORK:     "history/record.lua",     Receipt,    State;
    SURVEY:          "inspect/survey.lua",     ReadsOnly,  Format;
    IS_CHANNEL:      "inspect/is_channel.lua", ReadsOnly,  Nothing;
    LIST:            "inspect/list.lua",       ReadsOnly,  Format;
    LIST_GROUPS:     "inspect/groups.lua",     ReadsOnly,  Format;
    FIND:            "inspect/find.lua",       ReadsOnly,  Names;
    MARK:            "admin/mark.lua",         Receipt,    Format;
    CHANGE:          "admin/change.lua",       Receipt,    Format;
    CLEARED:         "admin/cleared.lua",      Idempotent, State;
    LOG_CHANGE:      "admin/log.lua",          Never,      Nothing;
    PAUSE:           "admin/pause.lua",        Receipt,    Format;
    CONFIGURE:       "admin/configure.lua",    Receipt,    State;
    BEGIN_FORMAT:    "migration/begin.lua",    Idempotent, State;
    MIGRATE:         "migration/migrate.lua",  Idempotent, State;
}

/// Each may use those before it.
const LIBRARY: [&str; 14] = [
    include_str!("library/keys.lua"),
    include_str!("library/writes.lua"),
    include_str!("library/notify.lua"),
    include_str!("library/era.lua"),
    include_str!("library/state.lua"),
    include_str!("library/entries.lua"),
    include_str!("library/limits.lua"),
    include_str!("library/lines.lua"),
    include_str!("library/names.lua"),
    include_str!("library/messages.lua"),
    include_str!("library/expiries.lua"),
    include_str!("library/moves.lua"),
    include_str!("library/room.lua"),
    include_str!("library/turns.lua"),
];

fn assemble(body: &str, needs: Needs) -> Linked {
    let state = if needs >= Needs::State { "load_state()" } else { "" };
    let guard = if needs >= Needs::Format { include_str!("migration/guard.lua") } else { "" };
    let constants = format!(
        "local MAX_ENTRIES, MAX_BYTES, FORMAT, NEEDS_NAMES = {MAX_ENTRIES}, {MAX_BYTES}, {FORMAT}, {}",
        needs == Needs::Names
    );
    let code = link(&[&[constants.as_str()], &LIBRARY[..]].concat(), &[state, guard, body].join("\n"));
    let is_used = |key: &Key| names(&code, &format!("keys.{}", key.names().0));
    let keys = Vec::from_iter(Key::ALL.iter().copied().filter(is_used));
    let by_name: String =
        keys.iter().zip(1..).map(|(key, at)| format!("{} = KEYS[{at}], ", key.names().0)).collect();
    Linked {
        lua: redis::Script::new(format!("local keys = {{ {by_name}}}\n{code}")),
        keys: if needs == Needs::Turns { vec![Key::Turns] } else { keys },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_must_work_in_a_slot_migration_has_one_key() {
        for script in [&ACKNOWLEDGE, &RENEW, &RENEW_TURNS, &CLAIM, &MEASURE, &CREATE_GROUP] {
            assert_eq!(script.linked.keys.len(), 1, "{:?}", script.linked.keys);
        }
    }
}
