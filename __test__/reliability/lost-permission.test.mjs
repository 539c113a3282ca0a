// Redis undoes nothing when a script fails halfway, and an ACL can make it fail at any command.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../scripts/paths.mjs';
import { fail, messagesOf, record, untilAttempts } from '../support/handlers.mjs';
import { untilStats } from '../support/inspect.mjs';
import { assertSameMembers, contentsOf, idsOf, range } from '../support/lists.mjs';
import { connectQueue, publishAll } from '../support/queue.mjs';
import { hasAcl, keyOf, redisForFile, storedMessages } from '../support/redis.mjs';
import { ENDLESS_LEASE } from '../support/scenario.mjs';
import { HOUR } from '../support/times.mjs';
import { gate } from '../support/wait.mjs';

const { url, client } = await redisForFile();
/** Long enough for a refused script to be sent again. */
const FAULT_MS = 700;

const sources = join(root, 'src');
const lua = readdirSync(sources, { recursive: true })
  .filter((file) => file.endsWith('.lua'))
  .map((file) => readFileSync(join(sources, file), 'utf8'))
  .join('\n');
// A script may name a command far from where it calls it, so the server is asked about every word in capitals.
const words = new Set([...lua.matchAll(/'([A-Z]+)[ ']/g)].map(([, word]) => word));
const COMMANDS = (await client.sendCommand(['COMMAND', 'INFO', ...words]))
  .filter(Boolean)
  .map(([name]) => name);

/** No message is stored in part: only those that are listed have a record or a body. */
async function assertStored(channel, expected) {
  const count = (suffix) => client.hLen(keyOf(channel, suffix));
  assert.deepEqual({ records: await count('queue-records'), bodies: await count('queue-bodies') }, expected);
}

// Each prepares a channel, and returns what to do `during` the fault, and what to `check` after it.
// `inGroup(name)` gives the options for a group, which are none in the plain run.

async function outcomes({ admin, jobs, connect, channel, inGroup }) {
  const options = {
    succeeds: { keep: HOUR },
    dies: {},
    retried: { maxRetries: 1 },
    'backs off': { maxRetries: 1, backoff: { type: 'fixed', delay: 1 } },
  };
  const names = Object.keys(options);
  for (const name of names) await jobs.publish(name, { ...options[name], ...inGroup(name) });
  for (const name of names) await jobs.publish(`after ${name}`, inGroup(name));
  const { opened, open } = gate();
  const attempts = record(await connect(), channel, {
    concurrency: 4,
    process: (name, { retried }) => opened.then(() => names.indexOf(name) > 0 && retried === 0 && fail()),
  });
  await untilAttempts(attempts, 4);
  return {
    during: open,
    async check() {
      await untilStats(admin, channel, { waiting: 0, active: 0, delayed: 0 });
      const ran = messagesOf(attempts);
      assertSameMembers(ran, [...names, 'retried', 'backs off', ...names.map((name) => `after ${name}`)]);
      for (const name of names.filter((each) => inGroup(each).group)) {
        assert.ok(ran.lastIndexOf(name) < ran.indexOf(`after ${name}`), `${name} is overtaken in ${ran}`);
      }
      assert.deepEqual(await storedMessages(client, keyOf(channel, 'deadletter')), ['dies']);
      assert.deepEqual(await storedMessages(client, channel), []);
      await assertStored(channel, { records: 1, bodies: 0 });
    },
  };
}

async function takes({ admin, jobs, connect, channel, inGroup }) {
  for (const number of range(6)) await jobs.publish(number, inGroup('a'));
  await jobs.publish('plain');
  await jobs.publish('overdue', { delay: 1, ...inGroup('b') });
  const consumer = await connect();
  let attempts;
  return {
    during: () => (attempts = record(consumer, channel)),
    async check() {
      await untilStats(admin, channel, { waiting: 0, active: 0, delayed: 0, dead: 0 });
      assertSameMembers(messagesOf(attempts), [...range(6), 'plain', 'overdue']);
      assert.deepEqual(messagesOf(attempts).filter(Number.isInteger), range(6));
      await assertStored(channel, { records: 0, bodies: 0 });
    },
  };
}

async function changes({ admin, jobs, connect, channel, inGroup }) {
  await jobs.publish('replayed', { id: 'replayed', ...inGroup('a') });
  await jobs.publish('requeued', { timeout: HOUR, ...inGroup('b') });
  const holder = await connect({ url });
  const { opened, open } = gate();
  record(holder, channel, { concurrency: 2, process: (name) => (name === 'replayed' ? fail() : opened) });
  await untilStats(admin, channel, { waiting: 0, active: 1, dead: 1 });
  const held = idsOf(await admin.pending(channel));
  // It goes on holding its message, and takes no other.
  const unsubscribed = holder.unsubscribe(channel);
  await jobs.publish('hastened', { delay: HOUR, ...inGroup('c') });
  await jobs.publish('cancelled', { id: 'cancelled', ...inGroup('c') });
  const operator = await connect();
  const change = () => [
    operator.replay(channel, { all: true }),
    operator.requeue(channel, held),
    operator.runDelayed(channel, { all: true }),
    operator.channel(channel).cancel('cancelled'),
  ];
  return {
    during: () => Promise.allSettled(change()).then(() => Promise.allSettled(change())),
    async check() {
      await Promise.all(change());
      await untilStats(admin, channel, { waiting: 3, active: 0, delayed: 0, dead: 0 });
      open();
      await unsubscribed;
      const attempts = record(operator, channel);
      await untilStats(admin, channel, { waiting: 0, active: 0 });
      assertSameMembers(messagesOf(attempts), ['replayed', 'requeued', 'hastened']);
      await assertStored(channel, { records: 0, bodies: 0 });
    },
  };
}

async function publishes({ admin, jobs, connect, channel, inGroup }) {
  const stored = ['oldest', 'older', 'old'];
  await publishAll(admin, channel, stored);
  const publisher = await connect({ maxLen: 5, overflow: 'dead-letter' });
  const publish = (name, options) =>
    publisher
      .channel(channel)
      .publish(name, options)
      .then(
        ({ duplicate }) => duplicate || stored.push(name),
        (error) => assert.equal(error.code, 'PERMISSION_DENIED', error.message),
      );
  const once = { dedupe: { key: 'key', ttl: HOUR }, ...inGroup('a') };
  return {
    async during() {
      await Promise.all([
        publish('first', inGroup('a')),
        publish('delayed', { delay: HOUR, ...inGroup('b') }),
        publish('once', once),
      ]);
      await Promise.all([publish('overflows'), publish('overflows too')]);
    },
    async check() {
      if (!(await jobs.publish('once', once)).duplicate) stored.push('once');
      assert.ok(stored.includes('once'), 'a rejected publish kept its dedupe key');
      const [waiting, delayed, dead] = await Promise.all(
        [jobs.waiting(), jobs.delayed(), jobs.deadLetters()].map(async (list) => contentsOf(await list)),
      );
      assertSameMembers([...waiting, ...delayed, ...dead], stored);
      const bodies = waiting.length + delayed.length - (await client.xLen(channel));
      // One that only waits in a group has no record.
      await assertStored(channel, { records: delayed.length + dead.length, bodies });
    },
  };
}

const RUNS = { plain: () => ({}), grouped: (group) => ({ group }) };
const skip = !(await hasAcl(client)) && 'this server has no ACL';

describe('nothing is lost or doubled, and no rejected publish is stored', { concurrency: 8, skip }, () => {
  for (const command of [...COMMANDS, 'evalsha', 'time']) {
    it(`while the user may not run ${command}`, async (t) => {
      const setRules = (...rules) => client.sendCommand(['ACL', 'SETUSER', command, ...rules]);
      await setRules('on', '>secret', '~*', '&*', '+@all');
      const admin = await connectQueue(t, { url });
      const login = { url: url.replace('://', `://${command}:secret@`), lease: ENDLESS_LEASE };
      const connect = (options) => connectQueue(t, { ...login, ...options });
      const prepare = (part) =>
        Object.entries(RUNS).map(([run, inGroup]) => {
          const channel = `${run}-${part.name}-without-${command}`;
          return part({ admin, jobs: admin.channel(channel), connect, channel, inGroup });
        });
      const parts = await Promise.all([outcomes, takes, changes, publishes].flatMap(prepare));

      await setRules(`-${command}`);
      const mended = sleep(FAULT_MS).then(() => setRules('+@all'));
      await Promise.all([mended, ...parts.map(({ during }) => during())]);

      for (const { check } of parts) await check();
    });
  }
});
