//! Turns the metrics into Prometheus text, or into a sample for OpenTelemetry.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::{BUCKETS_MS, ChannelMetrics, Histogram};
use crate::message::DeadReason;
use crate::text::is_steering;

pub struct Snapshot {
    pub is_up: bool,
    pub reconnects: u64,
    pub channels: Vec<(String, Arc<ChannelMetrics>)>,
    pub gauges: Vec<Gauge>,
}

pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    /// For each channel that Redis answered for.
    pub values: Vec<(String, f64)>,
}

#[derive(Serialize)]
pub struct Family {
    name: String,
    help: &'static str,
    kind: &'static str,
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
    /// The counters and gauges.
    pub fn sample(&self) -> Vec<Family> {
        let counter = |name, help, read: fn(&ChannelMetrics) -> u64| {
            self.by_channel(name, help, "counter", |metrics| vec![point(&[], read(metrics) as f64)])
        };
        let mut families = vec![
            family("up", "Whether Redis answered.", "gauge", vec![point(&[], f64::from(self.is_up))]),
            family(
                "reconnects_total",
                "Connections opened again.",
                "counter",
                vec![point(&[], self.reconnects as f64)],
            ),
            counter("published_total", "Messages stored.", |metrics| metrics.published.get()),
            counter("publish_rejected_total", "Publishes rejected.", |metrics| metrics.rejected.get()),
            counter("dead_letters_evicted_total", "Dead letters lost to newer ones.", |metrics| {
                metrics.evicted.get()
            }),
            counter("dropped_total", "Messages lost to the overflow policy drop.", |metrics| {
                metrics.dropped.get()
            }),
            counter("recovered_total", "Messages taken over after a lease ran out.", |metrics| {
                metrics.recovered.get()
            }),
            counter("leases_lost_total", "Held messages that stopped being ours.", |metrics| {
                metrics.leases_lost.get()
            }),
            self.by_channel("outcomes_total", "How deliveries ended.", "counter", outcomes),
            self.by_channel(
                "dead_lettered_total",
                "Messages that became dead letters.",
                "counter",
                |metrics| {
                    DeadReason::ALL
                        .map(|reason| point(&[("reason", reason.name())], metrics.dead(reason).get() as f64))
                        .into()
                },
            ),
        ];
        for Gauge { name, help, values } in &self.gauges {
            let points = values.iter().map(|(channel, value)| point(&[("channel", channel)], *value));
            families.push(family(name, help, "gauge", points.collect()));
        }
        families
    }

    pub fn prometheus_text(&self) -> String {
        let histograms = [
            self.by_channel(
                "wait_seconds",
                "Time from entering the stream to the handler's start.",
                "histogram",
                |metrics| buckets(&metrics.waiting_time),
            ),
            self.by_channel("run_seconds", "Time in the handler.", "histogram", |metrics| {
                buckets(&metrics.running_time)
            }),
        ];
        let mut text = String::new();
        for Family { name, help, kind, points } in self.sample().into_iter().chain(histograms) {
            text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
            for Point { suffix, labels, value } in points {
                let labels: Vec<_> =
                    labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escape(text))).collect();
                let labels =
                    if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
                text += &format!("{name}{suffix}{labels} {value}\n");
            }
        }
        text
    }

    fn by_channel(
        &self,
        name: &str,
        help: &'static str,
        kind: &'static str,
        read: impl Fn(&ChannelMetrics) -> Vec<Point>,
    ) -> Family {
        let points = self.channels.iter().flat_map(|(channel, metrics)| {
            read(metrics).into_iter().map(|mut point| {
                point.labels.insert("channel", channel.clone());
                point
            })
        });
        family(name, help, kind, points.collect())
    }
}

fn family(name: &str, help: &'static str, kind: &'static str, points: Vec<Point>) -> Family {
    Family { name: format!("digiforce_queue_{name}"), help, kind, points }
}

fn point(labels: &[(&'static str, &str)], value: f64) -> Point {
    Point {
        suffix: "",
        labels: labels.iter().map(|&(label, text)| (label, text.to_owned())).collect(),
        value,
    }
}

fn outcomes(metrics: &ChannelMetrics) -> Vec<Point> {
    // An entry that overflows was never delivered.
    let dead = metrics.failed.get() + metrics.crashed.get() + metrics.malformed.get();
    [
        ("done", metrics.done.get()),
        ("retried", metrics.retried.get()),
        ("released", metrics.released.get()),
        ("dead", dead),
    ]
    .map(|(outcome, count)| point(&[("outcome", outcome)], count as f64))
    .into()
}

fn buckets(histogram: &Histogram) -> Vec<Point> {
    let bounds = BUCKETS_MS.iter().map(|&ms| (ms as f64 / 1000.0).to_string()).chain(["+Inf".to_owned()]);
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
