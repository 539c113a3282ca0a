//! Turns the metrics into Prometheus text, or into a sample for OpenTelemetry. Both are made from the same points,
//! and writing those as text takes fewer lines than passing them to a Prometheus crate.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::definitions::{Counts, DEFINITIONS, Source};
use super::{ChannelMetrics, Histogram, bucket_seconds};
use crate::model::LimitedBy;
use crate::text::is_steering;

pub struct Snapshot {
    pub is_up: bool,
    pub reconnects: u64,
    pub channels: Vec<(String, Arc<ChannelMetrics>)>,
    /// For each channel that Redis answered for.
    pub gauges: Vec<(String, Gauges)>,
}

/// What Redis says of a channel.
pub struct Gauges {
    pub waiting: u64,
    pub active: u64,
    pub delayed: u64,
    pub parked: u64,
    pub dead: u64,
    pub held_groups: u64,
    pub is_paused: bool,
    pub runnable: u64,
    pub limited_by: Option<LimitedBy>,
    pub oldest_waiting_ms: u64,
    pub oldest_active_ms: u64,
    /// None when no schedule of the channel has a run to come.
    pub schedules: Option<Schedules>,
}

pub struct Schedules {
    pub count: u64,
    pub labelled: Vec<ScheduleGauges>,
}

pub struct ScheduleGauges {
    pub id: String,
    pub next_at: Option<u64>,
    pub last_at: Option<u64>,
    pub skipped: Option<u64>,
}

#[derive(Serialize)]
pub struct Family {
    name: String,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    #[serde(skip)]
    suffix: &'static str,
    labels: BTreeMap<&'static str, String>,
    value: f64,
}

impl Snapshot {
    /// The counters and gauges. OpenTelemetry can not observe a histogram, so JavaScript records those.
    pub fn sample(&self) -> Vec<Family> {
        let observed = DEFINITIONS.iter().filter(|metric| !matches!(metric.source, Source::Histogram(_)));
        observed.map(|metric| Family { name: metric.name(), points: self.points(&metric.source) }).collect()
    }

    pub fn prometheus_text(&self) -> String {
        let mut text = String::new();
        for metric in DEFINITIONS {
            let name = metric.name();
            text += &format!("# HELP {name} {}\n# TYPE {name} {}\n", metric.help, metric.kind());
            for Point { suffix, labels, value } in self.points(&metric.source) {
                let labels: Vec<_> =
                    labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text))).collect();
                let labels =
                    if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
                text += &format!("{name}{suffix}{labels} {value}\n");
            }
        }
        text
    }

    fn points(&self, source: &Source) -> Vec<Point> {
        match *source {
            Source::AdapterGauge(read) => vec![point(&[], read(self))],
            Source::AdapterCounter(read) => vec![point(&[], read(self) as f64)],
            Source::Gauge(read) => by_channel(&self.gauges, |gauges| vec![point(&[], read(gauges))]),
            Source::GaugeBy(label, read) => by_channel(&self.gauges, |gauges| by_label(label, read(gauges))),
            Source::ScheduleCount => by_channel(&self.gauges, |gauges| {
                gauges.schedules.iter().map(|schedules| point(&[], schedules.count as f64)).collect()
            }),
            Source::BySchedule(read) => by_channel(&self.gauges, |gauges| {
                let labelled = gauges.schedules.iter().flat_map(|schedules| &schedules.labelled);
                labelled.filter_map(|each| Some(point(&[("schedule", &each.id)], read(each)?))).collect()
            }),
            Source::Counter(read) => {
                by_channel(&self.channels, |metrics| vec![point(&[], read(metrics).get() as f64)])
            }
            Source::CounterBy(label, read) => {
                by_channel(&self.channels, |metrics| by_label(label, read(metrics)))
            }
            Source::Histogram(read) => by_channel(&self.channels, |metrics| buckets(read(metrics))),
        }
    }
}

fn by_channel<T>(channels: &[(String, T)], read: impl Fn(&T) -> Vec<Point>) -> Vec<Point> {
    let points = channels.iter().flat_map(|(channel, figures)| {
        read(figures).into_iter().map(|mut point| {
            point.labels.insert("channel", channel.clone());
            point
        })
    });
    points.collect()
}

fn by_label(label: &'static str, counts: Counts) -> Vec<Point> {
    counts.into_iter().map(|(text, count)| point(&[(label, text)], count as f64)).collect()
}

fn point(labels: &[(&'static str, &str)], value: f64) -> Point {
    Point {
        suffix: "",
        labels: labels.iter().map(|&(label, text)| (label, text.to_owned())).collect(),
        value,
    }
}

fn buckets(histogram: &Histogram) -> Vec<Point> {
    let bounds = bucket_seconds().map(|bound| bound.to_string()).chain(["+Inf".to_owned()]);
    let (mut points, mut count) = (Vec::new(), 0.0);
    for (bound, bucket) in bounds.zip(&histogram.buckets) {
        count += bucket.get() as f64;
        points.push(Point { suffix: "_bucket", ..point(&[("le", &bound)], count) });
    }
    points.push(Point { suffix: "_sum", ..point(&[], histogram.sum_micros.get() as f64 / 1e6) });
    points.push(Point { suffix: "_count", ..point(&[], count) });
    points
}

/// The format has escapes for three characters. Others that could steer a terminal are spelled out.
fn escape(label: &str) -> String {
    let escaped = label.chars().map(|character| match character {
        '\\' | '"' | '\n' => character.escape_default().to_string(),
        _ if is_steering(character) => format!("\\{}", character.escape_unicode()),
        _ => character.to_string(),
    });
    escaped.collect()
}
