// The real OpenTelemetry SDK with every span sampled. Only the export to a collector is left out.
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

const exporter = {
  /** @type {(batch: unknown, done: (result: { code: 0 }) => void) => void} */
  export: (_batch, done) => done({ code: 0 }),
  forceFlush: async () => {},
  shutdown: async () => {},
};

export function createMeter() {
  return new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] }).getMeter('bench');
}

export function createTracer() {
  // Only in a measured process: in the one that runs the benchmark it would slow every later promise.
  if (process.send) context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  return new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] }).getTracer('bench');
}
