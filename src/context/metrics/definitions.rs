//! Every metric: its name, its help and how it is read. Prometheus text and OpenTelemetry both come from here,
//! so that one set of alert rules serves both.

use super::{ChannelMetrics, Counter, Gauges, Histogram, ScheduleGauges, Snapshot};
use crate::model::{DeadReason, LimitedBy};

pub struct Definition {
    suffix: &'static str,
    pub help: &'static str,
    pub(super) source: Source,
}

pub(super) enum Source {
    AdapterGauge(fn(&Snapshot) -> f64),
    AdapterCounter(fn(&Snapshot) -> u64),
    Gauge(fn(&Gauges) -> f64),
    /// A label's name, and a figure for each of its values.
    GaugeBy(&'static str, fn(&Gauges) -> Counts),
    ScheduleCount,
    BySchedule(fn(&ScheduleGauges) -> Option<f64>),
    Counter(fn(&ChannelMetrics) -> &Counter),
    CounterBy(&'static str, fn(&ChannelMetrics) -> Counts),
    Histogram(fn(&ChannelMetrics) -> &Histogram),
}

pub(super) type Counts = Vec<(&'static str, u64)>;

impl Definition {
    pub fn name(&self) -> String {
        format!("digiforce_queue_{}", self.suffix)
    }

    pub fn kind(&self) -> &'static str {
        match self.source {
            Source::AdapterGauge(_)
            | Source::Gauge(_)
            | Source::GaugeBy(..)
            | Source::ScheduleCount
            | Source::BySchedule(_) => "gauge",
            Source::AdapterCounter(_) | Source::Counter(_) | Source::CounterBy(..) => "counter",
            Source::Histogram(_) => "histogram",
        }
    }

    pub fn unit(&self) -> &'static str {
        if self.suffix.ends_with("_seconds") { "s" } else { "" }
    }
}

const fn define(suffix: &'static str, help: &'static str, source: Source) -> Definition {
    Definition { suffix, help, source }
}

pub const DEFINITIONS: &[Definition] = &[
    define("up", "Whether Redis answered.", Source::AdapterGauge(|adapter| f64::from(adapter.is_up))),
    define(
        "reconnects_total",
        "Connections opened again.",
        Source::AdapterCounter(|adapter| adapter.reconnects),
    ),
    define("published_total", "Messages stored.", Source::Counter(|channel| &channel.published)),
    define("publish_rejected_total", "Publishes rejected.", Source::Counter(|channel| &channel.rejected)),
    define(
        "dead_letters_evicted_total",
        "Dead letters lost to newer ones.",
        Source::Counter(|channel| &channel.evicted),
    ),
    define(
        "dropped_total",
        "Messages lost to the overflow policy drop.",
        Source::Counter(|channel| &channel.dropped),
    ),
    define(
        "recovered_total",
        "Messages taken over after a lease ran out.",
        Source::Counter(|channel| &channel.recovered),
    ),
    define(
        "leases_lost_total",
        "Held messages that stopped being ours.",
        Source::Counter(|channel| &channel.leases_lost),
    ),
    define(
        "schedule_skipped_total",
        "Due times of schedules that got no message.",
        Source::Counter(|channel| &channel.schedule_skipped),
    ),
    define(
        "put_off_total",
        "Attempts that were put off, by RetryLater or a schema that they did not fit.",
        Source::Counter(|channel| &channel.put_off),
    ),
    define("outcomes_total", "How deliveries ended.", Source::CounterBy("outcome", outcomes)),
    define(
        "dead_lettered_total",
        "Messages that became dead letters.",
        Source::CounterBy("reason", dead_reasons),
    ),
    define("waiting", "Messages that nobody has read.", Source::Gauge(|channel| channel.waiting as f64)),
    define(
        "runnable",
        "Further messages that could be running, given workers enough.",
        Source::Gauge(|channel| channel.runnable as f64),
    ),
    define("limited", "Whether this holds back the other messages.", Source::GaugeBy("by", limits)),
    define("active", "Messages that consumers hold.", Source::Gauge(|channel| channel.active as f64)),
    define("delayed", "Messages that are not due yet.", Source::Gauge(|channel| channel.delayed as f64)),
    define("parked", "Messages whose steps wait.", Source::Gauge(|channel| channel.parked as f64)),
    define("dead_letters", "Dead letters.", Source::Gauge(|channel| channel.dead as f64)),
    define(
        "held_groups",
        "Dead letters that hold their groups.",
        Source::Gauge(|channel| channel.held_groups as f64),
    ),
    define("paused", "Whether the channel is paused.", Source::Gauge(|channel| f64::from(channel.is_paused))),
    define(
        "oldest_waiting_seconds",
        "Age of the oldest waiting message.",
        Source::Gauge(|channel| seconds(channel.oldest_waiting_ms)),
    ),
    define(
        "oldest_active_seconds",
        "Age of the oldest held message.",
        Source::Gauge(|channel| seconds(channel.oldest_active_ms)),
    ),
    define("schedules", "Stored schedules.", Source::ScheduleCount),
    define(
        "schedule_next_run_timestamp_seconds",
        "When a schedule is due next.",
        Source::BySchedule(|schedule| schedule.next_at.map(seconds)),
    ),
    define(
        "schedule_last_run_timestamp_seconds",
        "The due time of a schedule's last message.",
        Source::BySchedule(|schedule| schedule.last_at.map(seconds)),
    ),
    define(
        "schedule_skipped_runs",
        "Due times that got no message since the schedule was first stored.",
        Source::BySchedule(|schedule| schedule.skipped.map(|count| count as f64)),
    ),
    define(
        "wait_seconds",
        "Time from entering the stream to the handler's start.",
        Source::Histogram(|channel| &channel.waiting_time),
    ),
    define("run_seconds", "Time in the handler.", Source::Histogram(|channel| &channel.running_time)),
];

pub(super) fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

fn outcomes(channel: &ChannelMetrics) -> Counts {
    // An entry that overflows was never delivered.
    let dead = channel.failed.get() + channel.crashed.get() + channel.malformed.get();
    vec![
        ("done", channel.done.get()),
        ("retried", channel.retried.get()),
        ("released", channel.released.get()),
        ("parked", channel.parked.get()),
        ("dead", dead),
    ]
}

fn limits(channel: &Gauges) -> Counts {
    LimitedBy::ALL.map(|cause| (cause.into(), u64::from(channel.limited_by == Some(cause)))).into()
}

fn dead_reasons(channel: &ChannelMetrics) -> Counts {
    DeadReason::ALL.map(|reason| (reason.name(), channel.dead(reason).get())).into()
}
