// The API package is bundled. Only its pure helpers are used, which work with any 1.x copy of the user's.
import { isSpanContextValid, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Attributes, Context, Span, SpanContext, SpanOptions, Tracer } from '@opentelemetry/api';
import type { Identity } from '../native/addon';
import { guarded } from './telemetry-guard';
import type { Enqueued, MessageContext } from '../types/adapter';

const TRACEPARENT = /^00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})$/;

export interface NamedStep {
  name: string;
  kind: string;
}

/** An adapter's spans, after OpenTelemetry's semantic conventions for messaging. */
export class Spans {
  readonly #tracer: Tracer;
  readonly #identity: Identity;
  readonly #ofAttempts = new WeakMap<MessageContext, Span>();

  constructor(tracer: Tracer, identity: Identity) {
    this.#tracer = tracer;
    this.#identity = identity;
  }

  /** Wraps a publish in a span under the caller's active one, and hands `send` its W3C `traceparent`. */
  publish<T>(channel: string, send: (traceparent: string | undefined) => Promise<T>): Promise<T> {
    const options = { kind: SpanKind.PRODUCER, attributes: this.#attributes('send', channel) };
    const span = guarded(() => this.#tracer.startSpan(`send ${channel}`, options));
    const traceparent = span && guarded(() => formatTraceparent(span));
    return endAfter(span, async () => {
      const stored = await send(traceparent);
      // Redis is asked for the id only when the caller wants it.
      const id = (stored as Enqueued | undefined)?.id;
      if (id) guarded(() => span?.setAttribute('messaging.message.id', id));
      return stored;
    });
  }

  /** Runs an attempt with its span active, as a child of the publish. */
  attempt(
    channel: string,
    context: MessageContext,
    traceparent: string | undefined,
    run: () => unknown,
  ): Promise<unknown> {
    const attributes = this.#attributes('process', channel);
    attributes['messaging.message.id'] = context.messageId;
    attributes['digiforce_queue.retried'] = context.retried;
    attributes['digiforce_queue.deliveries'] = context.deliveries;
    const publish = parseTraceparent(traceparent);
    const options = { kind: SpanKind.CONSUMER, attributes, links: publish ? [{ context: publish }] : [] };
    // Never the active context: that belongs to whatever happened to call `connect` or `subscribe`.
    const parent = publish ? trace.setSpanContext(ROOT_CONTEXT, publish) : ROOT_CONTEXT;
    return this.#within(`process ${channel}`, options, parent, (span) => {
      if (span) this.#ofAttempts.set(context, span);
      return run();
    });
  }

  /** A span has only one parent, so that of a batch has none, and links to each publish. */
  batch(channel: string, traceparents: (string | null)[], run: () => unknown): Promise<unknown> {
    const attributes = this.#attributes('process', channel);
    attributes['messaging.batch.message_count'] = traceparents.length;
    const publishes = traceparents.flatMap((traceparent) => parseTraceparent(traceparent ?? undefined) ?? []);
    const options = { kind: SpanKind.CONSUMER, attributes, links: publishes.map((context) => ({ context })) };
    return this.#within(`process ${channel}`, options, ROOT_CONTEXT, run);
  }

  /** Runs one try of a step with its span active, as a child of the attempt. */
  step(context: MessageContext, step: NamedStep, retried: number, run: () => unknown): Promise<unknown> {
    const attributes = { ...stepAttributes(context, step), 'digiforce_queue.retried': retried };
    return this.#within(`step ${step.name}`, { attributes }, this.#parentOfSteps(context), run);
  }

  /** A wait may span many attempts, so it gets its span when it has ended. */
  waited(context: MessageContext, step: NamedStep, startTime: number, error: unknown): void {
    const options = { attributes: stepAttributes(context, step), startTime };
    const span = guarded(() =>
      this.#tracer.startSpan(`step ${step.name}`, options, this.#parentOfSteps(context)),
    );
    if (error) guarded(() => span && recordFailure(span, error));
    guarded(() => span?.end());
  }

  #parentOfSteps(context: MessageContext): Context {
    const span = this.#ofAttempts.get(context);
    return span ? trace.setSpan(ROOT_CONTEXT, span) : ROOT_CONTEXT;
  }

  /** `run` is called exactly once, whether the tracer throws before its callback, after it, or skips it. */
  #within(
    name: string,
    options: SpanOptions,
    parent: Context,
    run: (span?: Span) => unknown,
  ): Promise<unknown> {
    let outcome: Promise<unknown> | undefined;
    const start = (span?: Span) => (outcome ??= endAfter(span, () => run(span)));
    guarded(() => this.#tracer.startActiveSpan(name, options, parent, (span) => void start(span)));
    return start();
  }

  #attributes(operation: 'send' | 'process', channel: string): Attributes {
    const { instanceId, address, port } = this.#identity;
    const attributes: Attributes = {
      'messaging.system': 'redis',
      'messaging.operation.type': operation,
      'messaging.operation.name': operation,
      'messaging.destination.name': channel,
      'messaging.client.id': instanceId,
    };
    if (operation === 'process') attributes['messaging.consumer.group.name'] = this.#identity.group;
    if (address) attributes['server.address'] = address;
    if (port) attributes['server.port'] = port;
    return attributes;
  }
}

function stepAttributes({ channel, messageId }: MessageContext, { name, kind }: NamedStep): Attributes {
  return {
    'messaging.destination.name': channel,
    'messaging.message.id': messageId,
    'digiforce_queue.step.name': name,
    'digiforce_queue.step.kind': kind,
  };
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
  span.setAttribute('error.type', '_OTHER');
  const error = thrown instanceof Error ? thrown : { name: '_OTHER', message: String(thrown) };
  span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
  if (typeof error.name === 'string' && error.name) span.setAttribute('error.type', error.name);
  span.recordException(error);
}

function formatTraceparent(span: Span): string | undefined {
  const ids = span.spanContext();
  if (!isSpanContextValid(ids)) return undefined;
  return `00-${ids.traceId}-${ids.spanId}-${ids.traceFlags.toString(16).padStart(2, '0')}`;
}

function parseTraceparent(traceparent: string | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent ?? '') ?? [];
  if (!traceId || !spanId || !flags) return undefined;
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
}
