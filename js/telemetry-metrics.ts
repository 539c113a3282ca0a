import type { BatchObservableResult, Meter, Observable } from '@opentelemetry/api';
import type { MetricsSample } from './binding';
import { guarded } from './telemetry-guard';

// The names are those of the Prometheus text, so that one set of alert rules serves both.
const PREFIX = 'digiforce_queue_';

// Listed here because a meter must know its instruments before the first sample is taken.
const OBSERVED = {
  up: 'Whether Redis answers',
  waiting: 'Messages waiting for a consumer',
  active: 'Messages held by consumers',
  delayed: 'Messages waiting for their time',
  dead_letters: 'Dead letters',
  paused: 'Whether the channel is paused',
  oldest_waiting_seconds: 'Age of the oldest waiting message',
  oldest_active_seconds: 'Age of the oldest held message',
  published_total: 'Messages published',
  publish_rejected_total: 'Publishes rejected',
  outcomes_total: 'Deliveries ended, by outcome',
  dead_lettered_total: 'Messages moved to the dead letters, by reason',
  dead_letters_evicted_total: 'Dead letters deleted to make room',
  dropped_total: 'Messages dropped from a full stream',
  recovered_total: 'Messages taken over from dead consumers',
  leases_lost_total: 'Leases lost',
  reconnects_total: 'Connections opened again',
};

// Those of the Prometheus text; the defaults of the SDK suit milliseconds.
const BUCKET_SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600];

export interface Instruments {
  /** Records how long a message waited, and how long `run` takes. */
  time(channel: string, waitedMs: number, run: () => unknown): Promise<unknown>;
  observe(): void;
  stopObserving(): void;
}

export function createInstruments(meter: Meter, sample: () => Promise<MetricsSample>): Instruments {
  const waitSeconds = createHistogram(meter, 'wait_seconds', 'Time from entering the stream to starting');
  const runSeconds = createHistogram(meter, 'run_seconds', 'Time that an attempt took');
  const observables = guarded(() => createObservables(meter)) ?? new Map<string, Observable>();

  async function collect(result: BatchObservableResult): Promise<void> {
    for (const { name, points } of await sample().catch(() => [])) {
      const observable = observables.get(name);
      if (!observable) continue;
      for (const { value, labels } of points) guarded(() => result.observe(observable, value, labels));
    }
  }

  return {
    async time(channel, waitedMs, run) {
      guarded(() => waitSeconds?.record(waitedMs / 1000, { channel }));
      const startedAt = performance.now();
      try {
        return await run();
      } finally {
        guarded(() => runSeconds?.record((performance.now() - startedAt) / 1000, { channel }));
      }
    },
    observe: () => guarded(() => meter.addBatchObservableCallback(collect, [...observables.values()])),
    stopObserving: () =>
      guarded(() => meter.removeBatchObservableCallback(collect, [...observables.values()])),
  };
}

function createHistogram(meter: Meter, name: string, description: string) {
  const advice = { explicitBucketBoundaries: BUCKET_SECONDS };
  return guarded(() => meter.createHistogram(PREFIX + name, { description, unit: 's', advice }));
}

function createObservables(meter: Meter): Map<string, Observable> {
  const observables = new Map<string, Observable>();
  for (const [suffix, description] of Object.entries(OBSERVED)) {
    const name = PREFIX + suffix;
    const options = { description, unit: name.endsWith('_seconds') ? 's' : '' };
    const observable = name.endsWith('_total')
      ? meter.createObservableCounter(name, options)
      : meter.createObservableGauge(name, options);
    observables.set(name, observable);
  }
  return observables;
}
