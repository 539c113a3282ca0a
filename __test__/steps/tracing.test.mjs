import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SpanStatusCode, context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import * as sdk from '@opentelemetry/sdk-trace-base';
import { channelsForFile } from '../support/channel.mjs';
import { fail, resultOf } from './support.mjs';

const open = await channelsForFile();
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

test("each step is a span in its message's trace, once, and a parking is no error", async (t) => {
  const exporter = new sdk.InMemorySpanExporter();
  const spanProcessors = [new sdk.SimpleSpanProcessor(exporter)];
  const tracer = new sdk.BasicTracerProvider({ spanProcessors }).getTracer('test');
  const { channel, queue } = await open(t, {}, { telemetry: { tracer } });
  const children = queue.channel(`${channel.name}-children`);
  children.subscribe({ process() {} });
  channel.subscribe({
    async process(_, { step }) {
      const charge = ({ retried }) => (retried ? tracer.startSpan('query').end() : fail('once'));
      await step.run('charge', charge, { maxRetries: 1 });
      await step.sleep('pause', 300);
      await step.waitFor('answer', { timeout: 0 }).catch(() => {});
      await step.call('child', children, {});
    },
  });
  await resultOf(channel);

  const spans = exporter.getFinishedSpans();
  const nameOf = ({ name }) => name.replace(children.name, 'children').replace(channel.name, 'parents');
  const describe = (span) => {
    const parent = spans.find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId);
    return `${nameOf(span)} in ${parent && nameOf(parent)}${span.status.code === SpanStatusCode.ERROR ? ', failed' : ''}`;
  };
  const isAttempt = (text) => text === 'process parents in send parents';
  assert.ok(spans.map(describe).filter(isAttempt).length >= 1);
  assert.deepEqual(
    spans
      .map(describe)
      .filter((text) => !isAttempt(text))
      .toSorted(),
    [
      'process children in send children',
      'query in step charge',
      'send children in process parents',
      'send parents in undefined',
      'step answer in process parents, failed',
      'step charge in process parents',
      'step charge in process parents, failed',
      'step child in process parents',
      'step pause in process parents',
    ],
  );
  assert.equal(new Set(spans.map((span) => span.spanContext().traceId)).size, 1);
  const { duration, attributes } = spans.find(({ name }) => name === 'step pause');
  assert.ok(duration[0] * 1000 + duration[1] / 1e6 >= 290, 'the span of a wait covers the wait');
  assert.equal(attributes['digiforce_queue.step.kind'], 'sleep');
});
