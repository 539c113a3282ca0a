// Transactions under load, while the relay at work is killed or frozen, and its links and Redis fail.
// Every committed message must run once and in its writer's order, no other may run, and nothing may be left.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../../support/lists.mjs';
import { proxyForTest } from '../../support/proxy.mjs';
import { seededRandom } from '../../support/random.mjs';
import { redisForTest } from '../../support/redis.mjs';
import { DURABLE } from '../../support/scenario.mjs';
import { until } from '../../support/wait.mjs';
import { stage } from '../stage.mjs';

const RELAY = new URL('../programs/relay.mjs', import.meta.url);
const PATIENCE = { timeout: 120_000 };
const WRITERS = 6;

/** Keeps two relays alive. */
function keepRelays(t, args) {
  const relays = { alive: new Set(), isOver: false };
  function add() {
    const child = fork(RELAY, args, { execArgv: [], stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
    relays.alive.add(child);
    child.on('message', () => relays.onWork?.(child));
    child.on('exit', () => relays.alive.delete(child) && !relays.isOver && add());
  }
  range(2).forEach(add);
  t.after(() => {
    relays.isOver = true;
    return Promise.all([...relays.alive].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  });
  return () => new Promise((resolve) => (relays.onWork = resolve));
}

/** `only` names the kinds of fault. Resolves to what has happened. */
export async function storm(t, database, { faults, only, seed = 1, pauseMs = 20 }) {
  const { below: upTo, pick } = seededRandom(seed);
  const redis = await redisForTest(t, DURABLE);
  const s = await stage(t, { database, redis });
  await s.createTable();
  const [redisLink, databaseLink] = [await proxyForTest(t, redis.url), await proxyForTest(t, database.url)];
  const nextAtWork = keepRelays(t, [redisLink.url, databaseLink.url, s.table]);

  // The last channel is often full, so its rows are refused and held.
  const channels = range(3).map((at) => s.queue.channel(`${s.name}-${at}`));
  await channels[2].configure({ maxLen: 300 });
  const runs = range(WRITERS).map(() => []);
  for (const channel of channels) channel.subscribe({ process: ([writer, n]) => void runs[writer].push(n) });

  const { outbox } = await s.instance();
  let isWriting = true;
  async function write(writer) {
    const [client, committed] = [await s.connect(), []];
    const group = writer < 3 ? undefined : `writer ${writer}`;
    // With `dedupe` a message has no id, by which Redis would drop a second copy while the first is waiting.
    const options = (n) => ({ group, dedupe: { key: `${writer} ${n}`, ttl: 1 } });
    for (let next = 0; isWriting; await sleep(upTo(pauseMs))) {
      const numbers = range(1 + upTo(8)).map(() => next++);
      await client.query('BEGIN');
      for (const n of numbers)
        await outbox.publish(
          client.query,
          channels[writer % 3].name,
          [writer, n],
          writer % 2 ? options(n) : { group },
        );
      if (upTo(50) === 0) await sleep(upTo(500));
      const isKept = upTo(10) > 0;
      await client.query(isKept ? 'COMMIT' : 'ROLLBACK');
      if (isKept) committed.push(...numbers);
    }
    return committed;
  }
  const writing = Promise.all(range(WRITERS).map(write));

  const forAWhile = async (begin, end) => {
    await begin();
    await sleep(upTo(2500));
    await end();
  };
  const FAULTS = {
    kill: (relay) => relay.kill('SIGKILL') && once(relay, 'exit'),
    freeze: (relay) =>
      forAWhile(
        () => relay.kill('SIGSTOP'),
        () => relay.kill('SIGCONT'),
      ),
    'cut Redis': () => redisLink.cut(),
    "lose Redis's replies": () =>
      forAWhile(
        () => redisLink.swallowReplies(),
        () => redisLink.restore(),
      ),
    'kill Redis': () =>
      forAWhile(
        () => redis.stop('SIGKILL'),
        () => redis.start(),
      ),
    'cut the database': () =>
      forAWhile(
        () => databaseLink.refuse(),
        () => databaseLink.restore(),
      ),
    "lose the database's replies": () =>
      forAWhile(
        () => databaseLink.swallowReplies(),
        () => databaseLink.restore(),
      ),
  };
  const kinds = only ?? ['kill', 'kill', 'kill', 'freeze', ...Object.keys(FAULTS)];
  const happened = {};
  try {
    for (const kind of range(faults).map(() => pick(kinds))) {
      // It is under way with a page, so the fault falls between any two of its steps.
      for (const _ of range(upTo(4))) await nextAtWork();
      const relay = await nextAtWork();
      await sleep(upTo(12));
      await FAULTS[kind](relay);
      happened[kind] = (happened[kind] ?? 0) + 1;
    }
  } finally {
    isWriting = false;
  }
  const committed = await writing;

  await until(async () => (await s.rows()).length === 0, 'an empty table', { ...PATIENCE, interval: 200 });
  for (const channel of channels) {
    await until(async () => (await s.receipts(channel.name)).length === 0, 'no receipts', PATIENCE);
    await channel.settled(PATIENCE);
  }
  for (const [writer, expected] of committed.entries()) {
    const at = expected.findIndex((n, index) => runs[writer][index] !== n);
    const near = (list) => list.slice(Math.max(0, at - 3), at + 10);
    assert.deepEqual(near(runs[writer]), near(expected), `writer ${writer}`);
    assert.deepEqual([at, runs[writer].length], [-1, expected.length], `writer ${writer}`);
  }
  return { ...happened, messages: committed.flat().length };
}
