// An aborted attempt really stops.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { until } from '../support/wait.mjs';
import { actorsForFile, isRunning, newNotes, untilGone } from './helpers.mjs';

const open = await actorsForFile();
const options = { grace: 50 };

for (const act of ['spin', 'block']) {
  test(`a timeout ends a handler that does not listen (${act}), with what it has started`, async (t) => {
    const { ask, errorOf } = await open(t, { options });
    const notes = newNotes(t);
    const error = await errorOf({ act, notes: notes.file, grandchild: true }, { timeout: 500 });
    const { pid, grandchild } = await notes.at(0);
    assert.equal(error.name, 'TimeoutError');
    assert.equal(isRunning(pid), false);
    await untilGone(grandchild);
    assert.notEqual(await ask({ act: 'pid' }), pid);
  });
}

test('after a deadline, the slot and the group are free only once the child has gone', async (t) => {
  const settings = { options: { grace: 1500 }, concurrency: 2, adapterOptions: { deadline: 1000 } };
  const { queue, errors, publish } = await open(t, settings);
  const notes = newNotes(t);
  await publish({ act: 'spin', notes: notes.file }, { group: 'a' });
  const { pid } = await notes.at(0);
  const overlaps = [];
  queue.use((_, next) => (overlaps.push(isRunning(pid)), next()));
  await publish({ act: 'pid' }, { group: 'a' });
  await until(() => overlaps.length > 0, "the group's next message");
  assert.equal(overlaps[0], false);
  assert.match(errors[0].message, /past its deadline/);
});

test('a deadline ends a spin even when middleware has replaced the signal', async (t) => {
  const { queue, errorOf } = await open(t, { options, adapterOptions: { deadline: 1000 } });
  queue.use((context, next) => ((context.signal = new AbortController().signal), next()));
  assert.match((await errorOf({ act: 'spin', notes: newNotes(t).file })).message, /past its deadline/);
});

test('a cancel ends a spin', async (t) => {
  const { channel, publish } = await open(t, { options });
  const notes = newNotes(t);
  const id = await publish({ act: 'spin', notes: notes.file });
  const { pid } = await notes.at(0);
  await channel.cancel(id);
  await channel.settled();
  assert.equal(isRunning(pid), false);
  assert.equal((await channel.status(id)).state, 'cancelled');
});

test('a lost lease ends a spin', async (t) => {
  const { channel, call, publish } = await open(t, { options, adapterOptions: { lease: 2000 } });
  const notes = newNotes(t);
  await publish({ act: 'spin', notes: notes.file });
  const { pid } = await notes.at(0);
  const [{ id }] = await channel.pending();
  await call('XCLAIM', channel.name, 'DIGIFORCE_APP', 'another', '0', id);
  await untilGone(pid);
});

test('a stop that times out resolves once the child has gone, and the message waits again', async (t) => {
  const { queue, connect, publish } = await open(t, { options: { grace: 1500 } });
  const notes = newNotes(t);
  await publish({ act: 'spin', notes: notes.file });
  const { pid } = await notes.at(0);
  await queue.close({ timeout: 10 });
  assert.equal(isRunning(pid), false);
  const { waiting, dead } = await (await connect()).channel.stats();
  assert.deepEqual({ waiting, dead }, { waiting: 1, dead: 0 });
});

test("a handler that listens gets the signal's reason, and what it leaves running ends with it", async (t) => {
  const { channel, publish, ask } = await open(t, { options: { grace: 600_000 } });
  const notes = newNotes(t);
  const id = await publish({ act: 'obey', notes: notes.file });
  const { pid } = await notes.at(0);
  await channel.cancel(id);
  assert.deepEqual(await notes.at(1), { name: 'QueueError', code: 'CANCELLED', isQueueError: true });
  await channel.settled();
  assert.equal(isRunning(pid), false);

  await publish({ act: 'obey', notes: notes.file }, { timeout: 500 });
  assert.equal((await notes.at(3)).name, 'TimeoutError');
  assert.equal(await ask({ act: 'echo', value: 'next' }), 'next');
});

test('the timeout of an attempt that has ended does not reach the next', async (t) => {
  const { queue, channel, publish, ask } = await open(t, { options: { grace: 0 } });
  const signals = [];
  queue.use(({ signal }, next) => (signals.push(signal), next()));
  const pid = await ask({ act: 'pid' }, { timeout: 1000 });
  const notes = newNotes(t);
  const file = `${notes.file}.go`;
  const id = await publish({ act: 'wait', file, notes: notes.file });
  await notes.at(0);
  await until(() => signals[0].aborted, 'the first timeout');
  writeFileSync(file, '');
  assert.equal(await channel.result(id), pid);
});
