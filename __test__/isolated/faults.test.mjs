// A child that dies fails its own attempt, and no other.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { range } from '../support/lists.mjs';
import { queueError } from '../support/queue.mjs';
import { blockEventLoop, until } from '../support/wait.mjs';
import { actorsForFile, isRunning, newNotes, untilGone } from './helpers.mjs';

const open = await actorsForFile();
const options = { maxMemoryMb: 64 };

const FAULTS = {
  exit: ['PROCESS_ENDED', 'exited with code 3'],
  abort: ['PROCESS_ENDED', 'crashed with SIGABRT'],
  uncaught: ['PROCESS_ENDED', 'uncaught error: Error: nobody caught it'],
  scribble: ['PROCESS_ENDED', 'was killed'],
  leakHeap: ['OUT_OF_MEMORY', 'maxMemoryMb: 64'],
  leakArray: ['OUT_OF_MEMORY', 'maxMemoryMb: 64'],
  leakBuffers: ['OUT_OF_MEMORY', 'maxMemoryMb: 64'],
};

for (const [act, expected] of Object.entries(FAULTS)) {
  test(`${act} fails its attempt alone, says why, and leaves no process`, async (t) => {
    const { channel, errors, publish, ask, errorOf } = await open(t, { options, concurrency: 2 });
    const notes = newNotes(t);
    const file = `${notes.file}.go`;
    const beside = await publish({ act: 'wait', file, notes: notes.file });
    const { pid: besidePid } = await notes.at(0);

    queueError(...expected)(await errorOf({ act, notes: notes.file, grandchild: true }));
    const { pid, grandchild } = await notes.at(1);
    await untilGone(pid, grandchild);
    assert.notEqual(await ask({ act: 'pid' }), pid);
    writeFileSync(file, '');
    assert.equal(await channel.result(beside), besidePid);
    assert.deepEqual([errors.length, notes.read().length], [1, 2]);
  });
}

test('a process that has left the group lives on, and holds up nothing', async (t) => {
  const { errorOf } = await open(t);
  const notes = newNotes(t);
  queueError('PROCESS_ENDED')(await errorOf({ act: 'exit', notes: notes.file, grandchild: 'detached' }));
  assert.equal(isRunning((await notes.at(0)).grandchild), true);
});

test('garbage does not count as a leak', async (t) => {
  const { ask } = await open(t, { options });
  await ask({ act: 'garbage' });
});

test('a leak over many attempts replaces the child, and fails none', async (t) => {
  const { ask } = await open(t, { options });
  const pids = await Promise.all(range(20).map(() => ask({ act: 'keep', mb: 8 })));
  assert.ok(new Set(pids).size > 1 && new Set(pids).size < pids.length);
});

for (const act of ['leaveRejection', 'leaveThrow', 'leaveExit']) {
  test(`what an attempt has left running (${act}) does not fail the next`, async (t) => {
    const { errors, ask } = await open(t);
    const notes = newNotes(t);
    await ask({ act });
    const pid = await ask({ act: 'outlastLeftover', notes: notes.file });
    assert.notEqual(pid, (await notes.at(0)).pid);
    assert.deepEqual(errors, []);
  });
}

for (const [act, timeout] of [
  ['leaveCrash', 0],
  ['leaveSpin', 0],
  ['leaveSpin', 500],
]) {
  test(`a child that is lost between two attempts (${act}, timeout ${timeout}) fails neither`, async (t) => {
    const { channel, errors, publish } = await open(t);
    const notes = newNotes(t);
    await Promise.all([act, 'pid'].map((each) => publish({ act: each, notes: notes.file }, { timeout })));
    await channel.settled({ timeout: 20_000 });
    assert.deepEqual([errors, notes.read().length], [[], 2]);
    await untilGone(notes.read()[0].pid);
  });
}

test('an attempt that starts just as its child is given up does not fail', async (t) => {
  const { queue, channel, errors, publish, ask } = await open(t);
  const notes = newNotes(t);
  const [unblock, file] = [`${notes.file}.unblock`, `${notes.file}.go`];
  await ask({ act: 'leaveBlock', file: unblock });
  let sentAt;
  queue.use((_, next) => ((sentAt = performance.now()), next()));
  const id = await publish({ act: 'wait', file, notes: notes.file });
  // The parent's timer for the kill comes due, and then the child starts, while the parent can see neither.
  await until(() => performance.now() > sentAt + 700, 'most of the time for a start');
  blockEventLoop(600);
  writeFileSync(unblock, '');
  for (let turn = 0; turn < 200 && notes.read().length === 0; turn++) blockEventLoop(10);
  await notes.at(0);
  await channel.stats();
  writeFileSync(file, '');
  await channel.result(id);
  assert.deepEqual(errors, []);
});
