import { randomUUID } from 'node:crypto';
import { encodeProgress } from '../queue/values/json';
import { checkKeys } from '../queue/values/known-keys';
import type { TestContext, TestContextOptions } from './context-types';
import { immediateSteps } from './steps';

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
