//! The table of scripts: each one's file, the keys that it declares, and whether it may be sent again.
//!
//! A script declares no more keys than it needs: while a slot migrates, one that does not exist holds it up.

use std::sync::LazyLock;

use super::budget::{MAX_BYTES, MAX_ENTRIES};
use super::linking::link;
use crate::channel::Key::{self, *};
use crate::redis;

pub struct Script {
    pub lua: LazyLock<redis::Script>,
    pub keys: &'static [&'static [Key]],
    pub resend: Resend,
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

macro_rules! scripts {
    ($($name:ident: $file:literal, $resend:ident, [$($key:ident),*] $(+ $more:ident)?;)*) => {$(
        pub static $name: Script = Script {
            lua: LazyLock::new(|| assemble(include_str!($file), $name.keys)),
            keys: &[&[$($key),*], $($more)?],
            resend: Resend::$resend,
        };
    )*};
}

/// For a script that may move a message with a group or priority. It gets `library/lines.lua` too.
const LINES: &[Key] = &[Settings, GroupSettings, Ruled, RuledMark, Lines, Ready];

scripts! {
    PUBLISH:           "publish/publish.lua",      Receipt,    [Stream, StreamIndex, DeadLetters, DeadIndex, Delayed, DelayedMessages, DelayedIndex] + LINES;
    CREATE_GROUP:      "take/create_group.lua",    Idempotent, [Stream];
    MEASURE:           "take/measure.lua",         ReadsOnly,  [Stream];
    CLAIM:             "take/claim.lua",           Never,      [Stream];
    CLAIM_RULED:       "take/claim.lua",           Never,      [RuledAlone];
    ADMIT:             "take/admit.lua",           Never,      [Stream, StreamIndex, Cancelled, Progress, Resting, Rests, RateTimes, Era] + LINES;
    SWEEP:             "take/sweep.lua",           Idempotent, [Stream, DeadLetters, Resting] + LINES;
    PROMOTE:           "take/promote.lua",         Idempotent, [Stream, StreamIndex, Delayed, DelayedMessages, DelayedIndex, DelayedGone] + LINES;
    ACKNOWLEDGE:       "settle/acknowledge.lua",   Idempotent, [Stream];
    ACKNOWLEDGE_FULLY: "settle/acknowledge.lua",   Idempotent, [Stream, StreamIndex, Cancelled, Progress] + LINES;
    PUT_BACK:          "settle/put_back.lua",      Receipt,    [Stream, Progress];
    MOVE_TO_TAIL:      "settle/move.lua",          Fenced,     [Stream, StreamIndex, Cancelled, Progress] + LINES;
    MOVE_TO_DELAYED:   "settle/move.lua",          Fenced,     [Stream, StreamIndex, Cancelled, Progress, Delayed, DelayedMessages, DelayedIndex, Rests] + LINES;
    MOVE_TO_DEAD:      "settle/move.lua",          Fenced,     [Stream, StreamIndex, Cancelled, Progress, DeadLetters, DeadIndex] + LINES;
    END_CANCELLED:     "settle/end_cancelled.lua", Fenced,     [Stream, StreamIndex, Cancelled, Progress] + LINES;
    RENEW:             "lease/renew.lua",          Idempotent, [Stream];
    RENEW_RULED:       "lease/renew.lua",          Idempotent, [RuledAlone];
    REGISTER:          "lease/register.lua",       Idempotent, [Stream, StreamIndex, Cancelled, Progress, Leases, HeldSince, Ruled];
    FORGET:            "lease/forget.lua",         Idempotent, [Stream, Leases, HeldSince, Ruled];
    STATUS:            "follow/status.lua",        ReadsOnly,  [Stream, StreamIndex, Progress, Delayed, DelayedMessages, DelayedIndex, DeadLetters, DeadIndex, Ruled];
    NOTE_PROGRESS:     "follow/progress.lua",      Fenced,     [Stream, Progress, Ruled];
    CANCEL:            "follow/cancel.lua",        Receipt,    [Stream, StreamIndex, Cancelled, Progress, Delayed, DelayedMessages, DelayedIndex, DelayedGone, DeadLetters, DeadIndex] + LINES;
    SET_SCHEDULE:      "schedule/set.lua",         Idempotent, [Stream, Schedules, ScheduleMessages, ScheduleTimes, Era, EraChanges];
    REMOVE_SCHEDULE:   "schedule/remove.lua",      Receipt,    [Stream, Schedules, ScheduleMessages, ScheduleRuns, ScheduleTimes, Era, EraChanges];
    DUE_SCHEDULES:     "schedule/due.lua",         ReadsOnly,  [Paused, ResumedAt, Schedules, ScheduleTimes];
    FIRE:              "schedule/fire.lua",        Receipt,    [Stream, StreamIndex, DelayedMessages, DelayedIndex, Schedules, ScheduleMessages, ScheduleRuns, ScheduleTimes] + LINES;
    LIST_SCHEDULES:    "schedule/list.lua",        ReadsOnly,  [Schedules, ScheduleRuns, ScheduleTimes];
    LOOK:              "restore/look.lua",         Idempotent, [Era, EraChanges, Paused, Settings, GroupSettings, Schedules, ScheduleMessages, ScheduleTimes];
    RESTORE:           "restore/restore.lua",      Idempotent, [Stream, Era, EraChanges, Paused, GroupSettings, Schedules, ScheduleMessages, ScheduleRuns, ScheduleTimes];
    RECORD_WORK:       "history/record.lua",       Receipt,    [Stream, Ruled, History];
    SURVEY:            "inspect/survey.lua",       ReadsOnly,  [Stream, Cancelled, DeadLetters, Delayed, Paused, Leases, Settings, GroupSettings, Ruled, RuledMark, Lines, ScheduleTimes, Era];
    IS_CHANNEL:        "inspect/is_channel.lua",   ReadsOnly,  [Stream];
    LIST:              "inspect/list.lua",         ReadsOnly,  [Stream, DeadLetters, Delayed, DelayedMessages, DelayedGone, Ruled];
    LIST_GROUPS:       "inspect/groups.lua",       ReadsOnly,  [Resting, Rests] + LINES;
    FIND:              "inspect/find.lua",         ReadsOnly,  [Stream, StreamIndex, DeadLetters, DeadIndex, DelayedMessages, DelayedIndex, Ruled];
    MARK:              "admin/mark.lua",           Receipt,    [DeadLetters, Delayed];
    NOTE_CHOSEN:       "admin/note_chosen.lua",    Receipt,    [];
    LOG_CHANGE:        "admin/log.lua",            Never,      [Changes];
    PAUSE:             "admin/pause.lua",          Receipt,    [Stream, Paused, ResumedAt, ScheduleTimes, Era, EraChanges] + LINES;
    CONFIGURE:         "admin/configure.lua",      Receipt,    [Stream, Resting, Rests, RateTimes, Era, EraChanges] + LINES;
    REQUEUE:           "admin/requeue.lua",        Receipt,    [Stream, StreamIndex, Cancelled, Progress] + LINES;
    REPLAY:            "admin/replay.lua",         Receipt,    [Stream, StreamIndex, DeadLetters, DeadIndex, DelayedMessages, DelayedIndex] + LINES;
    RUN_DELAYED:       "admin/run_delayed.lua",    Receipt,    [Stream, StreamIndex, Delayed, DelayedMessages, DelayedIndex, DelayedGone] + LINES;
    DELETE:            "admin/delete.lua",         Receipt,    [Stream, DeadLetters, DeadIndex, Delayed, DelayedMessages, DelayedIndex, DelayedGone] + LINES;
    CLEAR:             "admin/clear.lua",          Receipt,    [Stream, StreamIndex, Cancelled, Progress, Delayed, DelayedMessages, DelayedIndex, DelayedGone] + LINES;
}

/// The one script without the library.
pub static PUBLISH_PLAIN: Script = Script {
    lua: LazyLock::new(|| redis::Script::new(link(&[], include_str!("publish/plain.lua")))),
    keys: &[&[Stream, Delayed, Settings, RuledMark]],
    resend: Resend::Receipt,
};

const LINES_LIBRARY: &str = include_str!("library/lines.lua");

fn assemble(body: &str, keys: &[&[Key]]) -> redis::Script {
    let named = |(key, at): (&Key, usize)| format!("{} = KEYS[{at}], ", key.names().0);
    let by_name: String = keys.concat().iter().zip(1..).map(named).collect();
    let constants =
        format!("local keys, MAX_ENTRIES, MAX_BYTES = {{ {by_name}}}, {MAX_ENTRIES}, {MAX_BYTES}");
    let library = [
        constants.as_str(),
        include_str!("library/keys.lua"),
        include_str!("library/settings.lua"),
        include_str!("library/entries.lua"),
        include_str!("library/notify.lua"),
        include_str!("library/era.lua"),
        if keys.contains(&LINES) { LINES_LIBRARY } else { "" },
        include_str!("library/leave.lua"),
        include_str!("library/enter.lua"),
        include_str!("library/locate.lua"),
        include_str!("library/move_each.lua"),
        include_str!("library/once.lua"),
        include_str!("library/succeed.lua"),
    ];
    redis::Script::new(link(&library, body))
}
