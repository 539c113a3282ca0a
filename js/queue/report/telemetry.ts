import type { Meter, Tracer } from '@opentelemetry/api';
import type { Adapter as NativeAdapter } from '../native/addon';
import type { MetricsSample } from '../native/calls';
import { QueueError } from '../errors';
import { createInstruments } from './telemetry-metrics';
import { Spans } from './telemetry-spans';
import type { NamedStep } from './telemetry-spans';
import type { MessageContext, TelemetryOptions } from '../types/adapter';

export interface Telemetry {
  /** Calls `send` once and synchronously, so that publishes keep their order. */
  publish<T>(channel: string, send: (traceparent: string | undefined) => Promise<T>): Promise<T>;
  /** Calls `run` once and synchronously, and ends as it ends. */
  process(
    channel: string,
    context: MessageContext,
    traceparent: string | undefined,
    waitedMs: number,
    run: () => unknown,
  ): unknown;
  /** The same for a batch, with what belongs to each of its messages. */
  batch(channel: string, traceparents: (string | null)[], waitedMs: number[], run: () => unknown): unknown;
  /** The same for one try of a step's function. */
  step(context: MessageContext, step: NamedStep, retried: number, run: () => unknown): unknown;
  /** For a step that has waited since `startedAt`, and ends now. */
  waited(context: MessageContext, step: NamedStep, startedAt: number, error: unknown): void;
  start(): void;
  stop(): void;
}

/** Undefined without a meter and a tracer, so that the adapter then pays for one check a message. */
export function createTelemetry(
  options: TelemetryOptions | undefined,
  native: NativeAdapter,
  sample: () => Promise<MetricsSample>,
): Telemetry | undefined {
  const { meter, tracer } = readOptions(options);
  if (!meter && !tracer) return undefined;
  const instruments = meter && createInstruments(meter, sample);
  const spans = tracer && new Spans(tracer, native.identity());
  const timed = (channel: string, waitedMs: number[], run: () => unknown): (() => unknown) =>
    instruments ? () => instruments.time(channel, waitedMs, run) : run;

  return {
    publish: (channel, send) => (spans ? spans.publish(channel, send) : send(undefined)),
    process(channel, context, traceparent, waitedMs, run) {
      const work = timed(channel, [waitedMs], run);
      return spans ? spans.attempt(channel, context, traceparent, work) : work();
    },
    batch(channel, traceparents, waitedMs, run) {
      const work = timed(channel, waitedMs, run);
      return spans ? spans.batch(channel, traceparents, work) : work();
    },
    step: (context, step, retried, run) => (spans ? spans.step(context, step, retried, run) : run()),
    waited: (context, step, startedAt, error) => spans?.waited(context, step, startedAt, error),
    start: () => instruments?.observe(),
    stop: () => instruments?.stopObserving(),
  };
}

function readOptions(options: TelemetryOptions | undefined): { meter?: Meter; tracer?: Tracer } {
  if (options === undefined || options === null) return {};
  if (typeof options !== 'object' || Array.isArray(options)) {
    throw new QueueError('INVALID_OPTION', 'telemetry must be an object: { meter, tracer }');
  }
  const unknown = Object.keys(options).find((key) => key !== 'meter' && key !== 'tracer');
  if (unknown !== undefined) {
    const name = JSON.stringify(`telemetry.${unknown}`);
    throw new QueueError('INVALID_OPTION', `unknown option ${name}; telemetry accepts meter and tracer`);
  }
  return {
    meter: expectApi<Meter>(options.meter, 'meter', 'addBatchObservableCallback', 'getMeter'),
    tracer: expectApi<Tracer>(options.tracer, 'tracer', 'startActiveSpan', 'getTracer'),
  };
}

function expectApi<Api>(value: unknown, name: string, method: keyof Api, source: string): Api | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof (value as Api)[method] === 'function') return value as Api;
  throw new QueueError(
    'INVALID_OPTION',
    `telemetry.${name} must be an OpenTelemetry ${name}, as ${source}() returns it`,
  );
}
