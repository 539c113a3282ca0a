// Redis undoes nothing when a script fails halfway, and an ACL can make it fail at any command.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../scripts/paths.mjs';
import { addAsOriginal, holdAsOriginal, makeDeadLetters, untilStats } from '../operations/states.mjs';
import { connectQueue, messagesOf, publishAll, record, untilAttempts } from '../support/queue.mjs';
import { hasAcl, keyOf, redisForFile, storedMessages } from '../support/redis.mjs';
import { gate } from '../support/wait.mjs';
import { assertSameMembers, ENDLESS_LEASE, fail } from './scenario.mjs';

const { url, client } = await redisForFile();
const HOUR = 3_600_000;
/** Long enough for a refused script to be sent again. */
const FAULT_MS = 700;

const sources = join(root, 'src');
const lua = readdirSync(sources, { recursive: true })
  .filter((file) => file.endsWith('.lua'))
  .map((file) => readFileSync(join(sources, file), 'utf8'))
  .join('\n');
const COMMANDS = new Set([...lua.matchAll(/call\('([A-Z]+)'/g)].map(([, name]) => name.toLowerCase()));

// Each prepares a channel, and returns what to do `during` the fault, and what to `check` after it.

async function outcomes({ admin, connect, channel }) {
  await admin.publish(channel, 'succeeds');
  await admin.publish(channel, 'dies');
  await admin.publish(channel, 'retried', { maxRetries: 1 });
  await admin.publish(channel, 'backs off', { maxRetries: 1, backoff: { type: 'fixed', delay: 1 } });
  const { opened, open } = gate();
  const attempts = record(await connect(), channel, {
    concurrency: 4,
    process: (name, { retried }) => opened.then(() => name !== 'succeeds' && retried === 0 && fail()),
  });
  await untilAttempts(attempts, 4);
  return {
    during: open,
    async check() {
      await untilStats(admin, channel, { waiting: 0, active: 0, delayed: 0 });
      const expected = ['succeeds', 'dies', 'retried', 'retried', 'backs off', 'backs off'];
      assertSameMembers(messagesOf(attempts), expected);
      assert.deepEqual(await storedMessages(client, keyOf(channel, 'deadletter')), ['dies']);
      assert.deepEqual(await storedMessages(client, channel), []);
    },
  };
}

async function changes({ admin, connect, channel }) {
  await makeDeadLetters(url, channel, ['replayed']);
  const held = await addAsOriginal(client, channel, 1);
  await holdAsOriginal(client, channel, 'holder', 1);
  await admin.publish(channel, 'hastened', { delay: HOUR });
  const operator = await connect();
  const change = () => [
    operator.replay(channel, { all: true }),
    operator.requeue(channel, held),
    operator.runDelayed(channel, { all: true }),
  ];
  return {
    during: () => Promise.allSettled(change()).then(() => Promise.allSettled(change())),
    async check() {
      await Promise.all(change());
      assertSameMembers(await storedMessages(client, channel), ['replayed', 0, 'hastened']);
      await untilStats(admin, channel, { waiting: 3, active: 0, delayed: 0, dead: 0 });
    },
  };
}

async function publishes({ admin, connect, channel }) {
  const stored = ['oldest', 'older', 'old'];
  await publishAll(admin, channel, stored);
  const publisher = await connect({ maxLen: 4, overflow: 'dead-letter' });
  const publish = (name, options) =>
    publisher.enqueue(channel, name, options).then(
      ({ duplicate }) => duplicate || stored.push(name),
      (error) => assert.equal(error.code, 'PERMISSION_DENIED', error.message),
    );
  const dedupe = { key: 'key', ttl: HOUR };
  return {
    async during() {
      await Promise.all([publish('first'), publish('delayed', { delay: HOUR }), publish('once', { dedupe })]);
      await Promise.all([publish('overflows'), publish('overflows too')]);
    },
    async check() {
      await publish('once', { dedupe });
      assert.ok(stored.includes('once'), 'a rejected publish kept its dedupe key');
      const delayed = (await admin.delayed(channel)).map(({ content }) => content);
      const streams = [channel, keyOf(channel, 'deadletter')].map((key) => storedMessages(client, key));
      assertSameMembers([...delayed, ...(await Promise.all(streams)).flat()], stored);
      assert.equal(await client.hLen(keyOf(channel, 'delayed-messages')), delayed.length);
    },
  };
}

const skip = !(await hasAcl(client)) && 'this server has no ACL';

describe('nothing is lost or doubled, and no rejected publish is stored', { concurrency: 16, skip }, () => {
  for (const command of [...COMMANDS, 'evalsha', 'time']) {
    it(`while the user may not run ${command}`, async (t) => {
      const setRules = (...rules) => client.sendCommand(['ACL', 'SETUSER', command, ...rules]);
      await setRules('on', '>secret', '~*', '&*', '+@all');
      const admin = await connectQueue(t, { url });
      const login = { url: url.replace('://', `://${command}:secret@`), lease: ENDLESS_LEASE };
      const connect = (options) => connectQueue(t, { ...login, ...options });
      const prepare = (part) => part({ admin, connect, channel: `${part.name}-without-${command}` });
      const parts = await Promise.all([outcomes, changes, publishes].map(prepare));

      await setRules(`-${command}`);
      const mended = sleep(FAULT_MS).then(() => setRules('+@all'));
      await Promise.all([mended, ...parts.map(({ during }) => during())]);

      for (const { check } of parts) await check();
    });
  }
});
