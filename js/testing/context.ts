import { randomUUID } from 'node:crypto';
import type { MessageContext, StepKind } from '../index';
import { encodeProgress } from '../queue/values/json';
import { checkKeys } from '../queue/values/known-keys';
import { immediateSteps } from './steps';

export interface TestContextOptions extends Partial<MessageContext> {
  /**
   * By a step's name, what it gives. `waitFor`, `call` and `map` need one, and a `run` that has one skips its work. An
   * `Error` fails the step. A function is called for the answer: for `call` and `map`, with each message and its index.
   */
  answers?: Record<string, unknown>;
}

/** A step that the handler has called. */
export interface CalledStep {
  name: string;
  kind: StepKind;
  /** For a `sleep`. */
  time?: number | Date;
  /** For a `call`, `map` or `publish`: the channel's name, and the messages as their handler would get them. */
  channel?: string;
  messages?: unknown[];
}

export interface TestContext extends MessageContext {
  /** In the order of their calls. */
  steps: CalledStep[];
  /** What the handler has given to `progress`. */
  reported: unknown[];
}

const OPTIONS = Object.keys({
  answers: true,
  batch: true,
  channel: true,
  deliveries: true,
  group: true,
  id: true,
  key: true,
  messageId: true,
  priority: true,
  progress: true,
  queueOptions: true,
  retried: true,
  scheduledAt: true,
  signal: true,
  step: true,
} satisfies Record<keyof TestContextOptions, true>);

/** A context for one direct call of a handler, with no Redis. Its steps run at once. */
export function testContext(overrides?: TestContextOptions): TestContext {
  checkKeys(overrides, OPTIONS, 'the options of testContext');
  const { answers, ...fields } = overrides ?? {};
  checkKeys(answers, Object.keys(answers ?? {}), 'answers');
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  const id = randomUUID();
  const context: TestContext = {
    channel: 'test',
    id,
    messageId: id,
    key: id,
    retried: 0,
    deliveries: 1,
    group: undefined,
    priority: 0,
    signal: new AbortController().signal,
    queueOptions: fields.retried ? { retried: fields.retried } : {},
    progress: (value) => void context.reported.push(JSON.parse(encodeProgress(value))),
    step: immediateSteps(() => context, answers ?? {}),
    steps: [],
    reported: [],
    ...given,
  };
  return context;
}
