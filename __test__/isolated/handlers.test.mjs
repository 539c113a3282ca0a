// What crosses to a child and back.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isolated, PermanentError, RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { z } from 'zod';
import { channelsForFile } from '../support/channel.mjs';
import { queueError } from '../support/queue.mjs';
import { until } from '../support/wait.mjs';
import { ACTS, actorsForFile, KEEP, newNotes } from './helpers.mjs';
import act from './modules/acts.mjs';

const open = await actorsForFile();
const openChannel = await channelsForFile();

/** Gives how a message ends with the handler in this process, and in a child. */
function inBothWays(t, message) {
  const endWith = async (process) => {
    const { channel } = await openChannel(t, KEEP);
    channel.subscribe({ process });
    const { id } = await channel.publish(message, { id: 'same' });
    const gist = ({ code, message }) => [code, message.split('\n')[0].replace(channel.name, '')];
    const end = await channel.result(id).catch(gist);
    return { end, state: (await channel.status(id)).state };
  };
  return Promise.all([endWith(act), endWith(isolated(ACTS))]);
}

test('a handler runs in another process, and gives back what JSON holds', async (t) => {
  const { ask } = await open(t);
  assert.notEqual(await ask({ act: 'pid' }), process.pid);
  for (const value of [undefined, null, 0, 'line\nbreak \ud800 队列', { nested: [1, { a: false }] }]) {
    assert.deepEqual(await ask({ act: 'echo', value }), value);
  }
});

test('a message and a result of many reads cross whole', async (t) => {
  const { ask } = await open(t);
  const value = 'é队😀'.repeat(100_000);
  assert.ok((await ask({ act: 'echo', value })) === value);
});

test("the context is the parent's", async (t) => {
  const { queue, ask } = await open(t);
  const contexts = [];
  queue.use((context, next) => (contexts.push(act({ act: 'context' }, context)), next()));
  for (const options of [{}, { group: 'a', priority: 3, id: 'own', maxRetries: 2 }]) {
    const there = await ask({ act: 'context' }, options);
    assert.deepEqual(there, JSON.parse(JSON.stringify(contexts.at(-1))));
  }
});

test("it serves the host's interface too", async (t) => {
  const { queue, channel } = await openChannel(t);
  const notes = newNotes(t);
  queue.subscribe(channel.name, { process: isolated(ACTS) });
  await queue.publish(channel.name, { act: 'pid', notes: notes.file });
  assert.notEqual((await notes.at(0)).pid, process.pid);
});

test("the handler gets a schema's output, with its Dates and the like", async (t) => {
  const made = { at: new Date(), big: 1n, map: new Map(), bytes: Buffer.from('a'), none: undefined };
  const schema = z.object({
    act: z.string(),
    value: z.any().transform((bad) => (bad ? { call() {} } : made)),
  });
  const { ask, errorOf } = await open(t, { channelOptions: { schema } });
  const types = await ask({ act: 'types', value: false });
  assert.deepEqual(types, ['Date', 'BigInt', 'Map', 'Buffer', 'undefined']);
  queueError('INVALID_MESSAGE', 'can not be copied')(await errorOf({ act: 'types', value: true }));
});

for (const [name, what] of Object.entries({
  noJson: 'a result that has no JSON form',
  generator: 'a generator',
  wrongProgress: 'a progress that is wrong or too large',
})) {
  test(`${what} ends as it does in the parent`, async (t) => {
    const [here, there] = await inBothWays(t, { act: name });
    assert.deepEqual(there, here);
  });
}

test('an error keeps its class, stack, code, fields and cause', async (t) => {
  const { channel, errorOf } = await open(t);
  const error = await errorOf({ act: 'throw' });
  assert.ok(error instanceof TypeError && error.cause instanceof RangeError);
  assert.deepEqual({ ...error }, { code: 'E_TOP', at: new Date(5) });
  assert.match(error.stack, /^TypeError: the top\n.*acts\.mjs/);
  const letter = await until(async () => (await channel.deadLetters())[0], 'a dead letter');
  assert.match(letter.error, /the top \[code: E_TOP\][^]*Caused by: RangeError: the root \[code: E_ROOT\]/);
});

test('inner errors, a cycle of causes, and values that are no errors cross too', async (t) => {
  const { errorOf } = await open(t);
  const { errors } = await errorOf({ act: 'throwMany' });
  assert.deepEqual([errors[0].message, errors[1]], ['first', 'second']);
  for (const value of ['text', { status: 503 }, undefined]) {
    assert.deepEqual(await errorOf({ act: 'throwValue', value }), value);
  }
});

test('an error in a field of another keeps its code too', async (t) => {
  const { errorOf } = await open(t);
  const { original, cause } = await errorOf({ act: 'throwWrapped' });
  assert.deepEqual([original.code, cause.code], ['23505', '23505']);
});

test('a PermanentError of any name skips the retries', async (t) => {
  const { channel, errors, errorOf } = await open(t, { channelOptions: { maxRetries: 5 } });
  const error = await errorOf({ act: 'permanent' });
  assert.ok(error instanceof PermanentError);
  assert.equal(error.name, 'Refused');
  await channel.settled();
  assert.deepEqual([errors.length, (await channel.stats()).dead], [1, 1]);
});

test('RetryLater puts the message off, with no retry spent', async (t) => {
  const { queue, channel, errors, publish } = await open(t);
  let thrown;
  queue.use((_, next) => next().catch((error) => (thrown = error)));
  await publish({ act: 'later', ms: 600_000, scope: 'message' });
  await until(async () => (await channel.stats()).delayed === 1, 'the message to be put off');
  assert.ok(thrown instanceof RetryLater);
  assert.deepEqual([thrown.ms, thrown.scope, errors], [600_000, 'message', []]);
});

test('progress arrives even while the handler spins', async (t) => {
  const { channel, publish } = await open(t, { options: { grace: 0 } });
  const id = await publish({ act: 'progress' });
  assert.deepEqual(await until(async () => (await channel.status(id)).progress, 'progress'), { done: 1 });
});

test('a late progress does not reach the next attempt', async (t) => {
  const handler = isolated(ACTS);
  const seen = [];
  const context = { signal: new AbortController().signal, progress: (value) => seen.push(value) };
  await handler({ act: 'lateProgress' }, context);
  await handler({ act: 'outlastLeftover', notes: newNotes(t).file }, context);
  assert.deepEqual(seen, ['own']);
});

test('a step says what to do in its place', async (t) => {
  const { errorOf } = await open(t);
  queueError('INVALID_ARGUMENT', /has no steps.*step\.call/)(await errorOf({ act: 'step' }));
});

test('wrong arguments are refused at once, by name', () => {
  for (const module of [undefined, 5, './relative.js', 'some-package', new URL('data:text/javascript,')]) {
    assert.throws(() => isolated(module), queueError('INVALID_ARGUMENT', 'URL or absolute path'));
  }
  assert.throws(() => isolated(ACTS, { maxMemoryMB: 64 }), queueError('INVALID_OPTION', 'maxMemoryMb'));
  assert.throws(() => isolated(ACTS, 64), queueError('INVALID_OPTION', 'must be an object'));
  const wrong = { maxMemoryMb: [0, '64', NaN], grace: [-1, Infinity], idleTimeout: [0], loadTimeout: [1.5] };
  for (const [name, values] of Object.entries(wrong)) {
    for (const value of values) {
      assert.throws(() => isolated(ACTS, { [name]: value }), queueError('INVALID_OPTION', `${name} must be`));
    }
  }
});
