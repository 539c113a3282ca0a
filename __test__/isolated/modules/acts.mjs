// A handler that does what its message names. `{ act, notes }`: it first adds its process's id to the file `notes`.
import { spawn } from 'node:child_process';
import { pbkdf2Sync } from 'node:crypto';
import { appendFileSync, existsSync, writeSync } from 'node:fs';
import { PermanentError, QueueError, RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { aborted, blockEventLoop, until } from '../../support/wait.mjs';
import { readNotes } from '../notes.mjs';

const MB = 2 ** 20;
const kept = [];
/** What an earlier attempt has left running waits for this. */
let isNextRunning = false;

const note = (file, value) => file && appendFileSync(file, `${JSON.stringify(value)}\n`);
const forEver = () => new Promise(() => {});
const whenNextRuns = (act) => void setInterval(() => isNextRunning && act(), 1);

function spin() {
  for (;;);
}

function thrownBy(call) {
  try {
    call();
  } catch (error) {
    return { isQueueError: error instanceof QueueError, code: error.code, message: error.message };
  }
}

class Refused extends PermanentError {
  name = 'Refused';
}

const ACTS = {
  pid: () => process.pid,
  echo: ({ value }) => value,
  context: (_, context) => ({
    ...context,
    keys: Object.keys(context).sort(),
    signal: 0,
    progress: 0,
    step: 0,
  }),
  types: ({ value }) => Object.values(value).map((each) => each?.constructor.name ?? String(each)),
  flags: () => ({ execArgv: process.execArgv, options: process.env.NODE_OPTIONS ?? null }),
  print() {
    console.log('to stdout');
    console.error('to stderr');
    process.send?.({ type: 'returned', json: '"not the result"' });
    return 'printed';
  },
  printMuch: ({ bytes }) => (process.stderr.write('x'.repeat(bytes)), 'printed'),
  async wait({ file }) {
    await until(() => existsSync(file), 'the file');
    return process.pid;
  },
  noJson: () => ({ seen: new Set() }),
  *generator() {
    yield 1;
  },
  step: (_, { step }) => step.run('one', () => 1),

  progress(_, { progress }) {
    progress({ done: 1 });
    spin();
  },
  wrongProgress: (_, { progress }) =>
    [new Map(), 'x'.repeat(16_383)].map((each) => thrownBy(() => progress(each))),
  lateProgress: (_, { progress }) => whenNextRuns(() => (progress('late'), (isNextRunning = false))),
  async outlastLeftover({ notes }, { progress }) {
    progress('own');
    isNextRunning = true;

    if (readNotes(notes).length === 1) await until(() => !isNextRunning, 'the leftover');
    return process.pid;
  },

  throw() {
    const cause = Object.assign(new RangeError('the root'), { code: 'E_ROOT' });
    const error = new TypeError('the top', { cause });
    throw Object.assign(error, { code: 'E_TOP', at: new Date(5), retry() {} });
  },
  throwMany() {
    const error = new AggregateError([new Error('first'), 'second'], 'both');
    throw Object.assign(error, { cause: error });
  },
  throwWrapped() {
    const original = Object.assign(new Error('duplicate key'), { code: '23505' });
    throw Object.assign(new Error('the query failed', { cause: original }), { original });
  },
  throwValue: ({ value }) => Promise.reject(value),
  permanent: () => Promise.reject(new Refused('never')),
  later: ({ ms, scope }) => Promise.reject(new RetryLater(ms, { scope })),

  spin,
  block: () => pbkdf2Sync('password', 'salt', 2 ** 31 - 1, 64, 'sha512'),
  async obey({ notes }, { signal }) {
    const reason = await aborted(signal);
    note(notes, { name: reason.name, code: reason.code, isQueueError: reason instanceof QueueError });
    setInterval(spin);
    throw reason;
  },
  exit: () => process.exit(3),
  abort: () => process.abort(),
  uncaught() {
    setImmediate(() => Promise.reject(new Error('nobody caught it')));
    return forEver();
  },
  scribble() {
    writeSync(4, 'not JSON\n');
    return forEver();
  },
  leakHeap() {
    for (;;) kept.push({ text: `item ${kept.length}` });
  },
  leakArray() {
    for (;;) kept.push(1.5);
  },
  leakBuffers() {
    // It ends by itself, should the limit not hold.
    while (kept.length < 2000) kept.push(Buffer.alloc(MB, 1));
  },
  keep: ({ mb }) => (kept.push(Buffer.alloc(mb * MB, 1)), process.pid),
  garbage() {
    for (let round = 0; round < 200; round++) kept[0] = Array.from({ length: 50_000 }, (_, n) => ({ n }));
  },

  leaveRejection: () => whenNextRuns(() => void Promise.reject(new Error('left over'))),
  leaveThrow: () => whenNextRuns(() => JSON.parse('left over')),
  leaveExit: () => whenNextRuns(() => process.exit(0)),
  leaveSpin: () => void setImmediate(spin),
  leaveBlock({ file }) {
    setImmediate(() => {
      while (!existsSync(file)) blockEventLoop(5);
    });
  },
  leaveCrash() {
    setImmediate(() => {
      // Meanwhile the parent sends the next attempt.
      blockEventLoop(300);
      process.kill(process.pid, 'SIGKILL');
    });
  },
};

export default function act(message, context) {
  const { notes, grandchild } = message;
  const started =
    grandchild && spawn('sleep', ['600'], { stdio: 'ignore', detached: grandchild === 'detached' });
  note(notes, { pid: process.pid, grandchild: started?.pid });
  return ACTS[message.act](message, context);
}
