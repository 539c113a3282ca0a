import assert from 'node:assert/strict';
import { test } from 'node:test';
import { PermanentError, RetryLater, StepError } from 'digiforce-plugin-queue-adapter-redis';
import { testContext } from 'digiforce-plugin-queue-adapter-redis/testing';
import { z } from 'zod';
import { queueError } from '../support/queue.mjs';
import { collect, DAY, testQueuesForFile } from './open.mjs';

const { open } = await testQueuesForFile();

const double = (number) => (number < 0 ? Promise.reject(new Error('negative')) : 2 * number);
const described = (error) => [error instanceof StepError, error.name, error.code ?? null, error.step];
const throwing = (error) => () => Promise.reject(error);

/** Uses every kind of step, and returns what it saw. */
async function tour(_, { step }) {
  const flaky = ({ retried }) => (retried < 2 ? Promise.reject(new Error('again')) : retried);
  const permanent = ({ retried }) => retried > 0 || Promise.reject(new PermanentError('no'));
  const settled = await step.map('settled', 'children', [1, -1], { settled: true });
  return [
    typeof (await step.run('date', () => new Date(0))),
    await step.run('flaky', flaky, { maxRetries: 2 }),
    await step.run('spent', flaky, { maxRetries: 1 }).catch(described),
    await step.run('permanent', permanent, { maxRetries: 1 }).catch(described),
    await step.run('coded', throwing(Object.assign(new TypeError('x'), { code: 7 }))).catch(described),
    await step.run('map of no use', () => new Map([[1, 2]])).catch(described),
    typeof (await step.sleep('nap', DAY)),
    await step.waitFor('count', { schema: z.coerce.number() }),
    await step.waitFor('misfit', { schema: z.number() }).catch(described),
    await step.waitFor('never', { timeout: DAY }).catch(described),
    await step.call('one', 'children', 4),
    await step.call('bad one', 'children', -4).catch(described),
    await step.map('many', 'children', [1, 2]),
    await step.map('none', 'children', []),
    [settled[0], described(settled[1].reason)],
    typeof (await step.publish('note', 'children', 0)).id,
  ];
}

test('a handler sees the same as it does on Redis', async (t) => {
  const { queue, advance } = await open(t);
  const [parents, notifications] = [queue.channel('parents', { keep: 7 * DAY }), { count: '3', misfit: 'x' }];
  let fields;
  const { id } = await parents.publish('parent');
  for (const [event, value] of Object.entries(notifications)) await parents.notify(id, event, value);
  collect(queue.channel('children'), double);
  collect(parents, (message, context) => (fields = Object.keys(context)) && tour(message, context));
  await advance(3 * DAY);

  const answers = {
    ...notifications,
    settled: double,
    one: 8,
    'bad one': new Error('negative'),
    many: [2, 4],
  };
  const context = testContext({ answers });
  assert.deepEqual(await tour('parent', context), await parents.result(id, { timeout: 1000 }));
  assert.deepEqual(
    fields.filter((name) => !(name in context)),
    [],
  );
});

test('it records steps and progress, and takes overrides', async () => {
  const context = testContext({ retried: 2, group: 'acme', key: undefined, answers: { charge: 'skipped' } });
  const { step, progress } = context;
  assert.equal(await step.run('charge', () => assert.fail('its answer replaces it')), 'skipped');
  await step.sleep('wait', DAY);
  await step.publish('mail', { name: 'mails' }, { at: new Date(0) });
  progress({ done: 1 });

  assert.deepEqual(context.steps, [
    { name: 'charge', kind: 'run' },
    { name: 'wait', kind: 'sleep', time: DAY },
    { name: 'mail', kind: 'publish', channel: 'mails', messages: [{ at: '1970-01-01T00:00:00.000Z' }] },
  ]);
  assert.deepEqual([context.reported, context.retried, context.group], [[{ done: 1 }], 2, 'acme']);
  assert.notEqual(context.key, testContext().key);
  assert.equal(typeof context.key, 'string');
});

test('a step without an answer says how to give one, and mistakes fail as they do on Redis', async () => {
  const { step } = testContext({ answers: { short: [1] } });
  await assert.rejects(step.waitFor('approval'), queueError('INVALID_OPTION', 'answers: { "approval"'));
  await assert.rejects(step.call('toString', 'children', 1), queueError('INVALID_OPTION', 'has no answer'));
  await assert.rejects(step.map('short', 'children', [1, 2]), queueError('INVALID_OPTION', 'an array of 2'));
  await assert.rejects(step.sleep('approval', 1), PermanentError);
  await assert.rejects(
    step.run('outer', () => step.sleep('inner', 1)),
    /inside another step/,
  );
  await assert.rejects(step.run('later', throwing(new RetryLater(5))), RetryLater);
  assert.throws(() => testContext({ retries: 1 }), queueError('INVALID_OPTION', 'retries'));
});
