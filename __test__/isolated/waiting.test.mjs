// An attempt that has to wait for a new child.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { newFolder } from '../support/project.mjs';
import { until } from '../support/wait.mjs';
import { ACTS, actorsForFile, moduleOf, newNotes, untilGone } from './helpers.mjs';

const open = await actorsForFile();
const LIMITS = {
  timeout: { channelOptions: { timeout: 2000 } },
  deadline: { adapterOptions: { deadline: 2000 } },
};

/** A channel whose child has gone. The next one loads only after `letLoad`. */
async function openWithoutChild(t, settings) {
  const barrier = join(newFolder(), 'barrier');
  const module = moduleOf(`
    const { existsSync } = await import('node:fs');
    while (existsSync(${JSON.stringify(barrier)})) await new Promise((resolve) => setTimeout(resolve, 10));
    export default (await import(${JSON.stringify(ACTS)})).default;`);
  const opened = await open(t, { module, options: { grace: 0 }, ...settings });
  const pid = await opened.ask({ act: 'pid' });
  writeFileSync(barrier, '');
  process.kill(pid, 'SIGKILL');
  await untilGone(pid);
  const attempts = [];
  opened.queue.use((context, next) => (attempts.push(context), next()));
  return {
    ...opened,
    attempts,
    untilOutOfTime: () => until(() => attempts[0]?.signal.aborted, 'the time to pass'),
    letLoad: () => rmSync(barrier),
  };
}

for (const [limit, settings] of Object.entries(LIMITS)) {
  test(`a ${limit} that passes while a child loads costs the message neither a retry nor its place`, async (t) => {
    const { channel, errors, attempts, publish, untilOutOfTime, letLoad } = await openWithoutChild(
      t,
      settings,
    );
    const ids = [await publish({ act: 'pid' }), await publish({ act: 'pid' })];
    await untilOutOfTime();
    letLoad();
    await Promise.all(ids.map((id) => channel.result(id, { timeout: 20_000 })));
    assert.deepEqual([errors, attempts.map(({ messageId }) => messageId)], [[], ids]);
  });

  test(`a handler that has begun late still ends at its ${limit}`, async (t) => {
    const { errorOf, untilOutOfTime, letLoad } = await openWithoutChild(t, settings);
    const notes = newNotes(t);
    const failing = errorOf({ act: 'spin', notes: notes.file });
    await untilOutOfTime();
    letLoad();
    assert.match((await failing).message, new RegExp(`past its ${limit}`));
    assert.equal(notes.read().length, 1);
  });
}

test('a cancel ends the wait, even after the deadline', async (t) => {
  const { channel, publish, untilOutOfTime } = await openWithoutChild(t, LIMITS.deadline);
  const id = await publish({ act: 'pid' });
  await untilOutOfTime();
  await channel.cancel(id);
  await channel.settled({ timeout: 20_000 });
  assert.equal((await channel.status(id)).state, 'cancelled');
});

test('a stop that times out ends the wait, and the message waits again', async (t) => {
  const { queue, connect, publish, untilOutOfTime } = await openWithoutChild(t, LIMITS.deadline);
  await publish({ act: 'pid' });
  await untilOutOfTime();
  let isClosed = false;
  void queue.close({ timeout: 10 }).then(() => (isClosed = true));
  await until(() => isClosed, 'the close');
  const { waiting, dead } = await (await connect()).channel.stats();
  assert.deepEqual({ waiting, dead }, { waiting: 1, dead: 0 });
});

test('a module that blocks every child once it has loaded fails the message, which does not go round for ever', async (t) => {
  const module = moduleOf(`
    import { Socket } from 'node:net';
    // A child listens for attempts as the last thing before it says that it has loaded.
    const { setEncoding } = Socket.prototype;
    Socket.prototype.setEncoding = function (encoding) {
      queueMicrotask(() => { for (;;); });
      return setEncoding.call(this, encoding);
    };
    export default () => {};`);
  const { errorOf } = await open(t, { module, options: { grace: 0 } });
  assert.equal((await errorOf({}, { timeout: 200 })).name, 'TimeoutError');
});
