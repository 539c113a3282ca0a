// The API package is bundled. Only its pure helpers are used, which work with any 1.x copy of the user's.
import { isSpanContextValid, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import { guarded } from './telemetry-guard';
import type { MessageContext } from './types';

const TRACEPARENT = /^00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})$/;

/** Wraps a publish in a span under the caller's active one, and hands `send` its W3C `traceparent`. */
export function tracePublish<T>(
  tracer: Tracer,
  channel: string,
  send: (traceparent: string | undefined) => Promise<T>,
): Promise<T> {
  const options = { kind: SpanKind.PRODUCER, attributes: messagingAttributes('send', channel) };
  const span = guarded(() => tracer.startSpan(`send ${channel}`, options));
  const traceparent = span && guarded(() => formatTraceparent(span));
  return endAfter(span, () => send(traceparent));
}

/** Runs an attempt with its span active, as a child of the publish. */
export function traceAttempt(
  tracer: Tracer,
  channel: string,
  context: MessageContext,
  traceparent: string | undefined,
  run: () => unknown,
): Promise<unknown> {
  const attributes = {
    ...messagingAttributes('process', channel),
    'messaging.message.id': context.messageId,
    'digiforce_queue.retried': context.retried,
    'digiforce_queue.deliveries': context.deliveries,
  };
  const options = { kind: SpanKind.CONSUMER, attributes };

  // The handler runs exactly once, whether the tracer throws before its callback, after it, or skips it.
  let outcome: Promise<unknown> | undefined;
  const start = (span?: Span) => (outcome ??= endAfter(span, run));
  guarded(() =>
    tracer.startActiveSpan(`process ${channel}`, options, parentOf(traceparent), (span) => void start(span)),
  );
  return start();
}

async function endAfter<T>(span: Span | undefined, run: () => T | Promise<T>): Promise<T> {
  try {
    return await run();
  } catch (error) {
    guarded(() => span && recordFailure(span, error));
    throw error;
  } finally {
    guarded(() => span?.end());
  }
}

function recordFailure(span: Span, thrown: unknown): void {
  // First and bare, because reading a thrown value can throw in turn.
  span.setStatus({ code: SpanStatusCode.ERROR });
  const error = thrown instanceof Error ? thrown : { name: '_OTHER', message: String(thrown) };
  span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
  span.setAttribute('error.type', error.name);
  span.recordException(error);
}

function messagingAttributes(operation: 'send' | 'process', channel: string): Attributes {
  return {
    'messaging.system': 'redis',
    'messaging.operation.type': operation,
    'messaging.operation.name': operation,
    'messaging.destination.name': channel,
  };
}

function formatTraceparent(span: Span): string | undefined {
  const ids = span.spanContext();
  if (!isSpanContextValid(ids)) return undefined;
  return `00-${ids.traceId}-${ids.spanId}-${ids.traceFlags.toString(16).padStart(2, '0')}`;
}

/** Never the active context: that belongs to whatever happened to call `connect` or `subscribe`. */
function parentOf(traceparent: string | undefined): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent ?? '') ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, isRemote: true });
}
