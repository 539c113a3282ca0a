// What the tests of following a message share. They run on one server, or with TEST_CLUSTER=1 on a Cluster.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { startProxy } from './proxy.mjs';
import { connectQueue } from './queue.mjs';
import { keyOf, pairsToObject, redisForFile, uniqueChannel } from './redis.mjs';
import { startCluster } from './topology.mjs';
import { until } from './wait.mjs';
import { startWorker } from './worker.mjs';

export const HOUR = 3_600_000;
const isCluster = Boolean(process.env.TEST_CLUSTER);
/** For a test with a proxy, which a Cluster's clients go around. */
export const ONE_SERVER = { skip: isCluster && 'it needs one server' };

/** They stay while the channel does. */
export const LASTING = /^[^{]|\}:(deadletter|leases|held-since|work-history|queue-(format|era|era-changes))$/;
/** A consumer removes them soon after their last use. */
const LINGERING = /\}:queue-(state|turns|bell)$/;
const EXPIRING = /\}:queue-(receipts|outcomes|names|rates|expiries)$/;

/** Await it at the top level. Gives `url`, and `nodeOf(channel)`, whose `call` sends a command. */
export async function serverForFile() {
  if (isCluster) {
    const cluster = await startCluster();
    after(() => cluster.dispose());
    return { url: cluster.url, nodeOf: (name) => cluster.primary(name) };
  }
  const { url, client } = await redisForFile();
  return { url, nodeOf: () => ({ call: (...command) => client.sendCommand(command) }) };
}

/** Await it at the top level. Gives `open(t, channelOptions, adapterOptions)`, for a channel of the test's own. */
export async function channelsForFile() {
  const { url, nodeOf } = await serverForFile();
  return async (t, options, adapterOptions) => {
    const name = uniqueChannel();
    const node = await nodeOf(name);
    const connect = async (more) => {
      const queue = await connectQueue(t, { url, ...adapterOptions, ...more });
      return { queue, channel: queue.channel(name, options) };
    };
    const { queue, channel } = await connect();
    return {
      queue,
      channel,
      /** Another adapter's `{ queue, channel }`. */
      connect,
      /** Sends a command to the channel's server. */
      call: (...command) => node.call(...command),
      /** A process that consumes the channel. */
      worker: (settings) => startWorker(t, { url, channel: name, lease: 30_000, ...settings }),
      async proxy() {
        const proxy = await startProxy(url);
        t.after(() => t.after(() => proxy.close()));
        return proxy;
      },
      nothingLeft: () => nothingLeft(node, channel),
    };
  };
}

/** Once the channel has settled, it has no message, and nothing else but what has its time to go. */
async function nothingLeft(node, channel) {
  await channel.settled({ timeout: 20_000 });
  for (const stream of [channel.name, keyOf(channel.name, 'deadletter')])
    assert.equal(await node.call('XLEN', stream), 0, stream);
  const keys = await node.call('KEYS', `*${channel.name}*`);
  assert.deepEqual(
    keys.filter((key) => ![LASTING, LINGERING, EXPIRING].some((kind) => kind.test(key))),
    [],
  );
  // A lease may end one request after its last message.
  await until(async () => (await node.call('XLEN', keyOf(channel.name, 'queue-turns'))) === 0, 'no lease');
  await assertAllExpires(node, channel);
}

// One script, since a sweep may come between two commands.
const READ_EXPIRING = `return {
  redis.call('HKEYS', KEYS[1]), redis.call('HKEYS', KEYS[2]), redis.call('HKEYS', KEYS[3]),
  redis.call('ZRANGE', KEYS[4], 0, -1), redis.call('ZRANGE', KEYS[5], 0, -1, 'WITHSCORES'), redis.call('TIME') }`;

/** Each receipt, outcome, rate and name has a time in `queue-expiries`, within the hour. */
export async function assertAllExpires(node, { name }) {
  const keys = ['receipts', 'outcomes', 'rates', 'names', 'expiries'].map((end) =>
    keyOf(name, `queue-${end}`),
  );
  const [receipts, outcomes, rates, names, expiries, [seconds]] = await node.call(
    'EVAL',
    READ_EXPIRING,
    '5',
    ...keys,
  );
  const times = pairsToObject(expiries);
  // The id of a kept outcome goes with that outcome.
  const expiryOfName = (member) => /^i.*b(\d+-\d+)$/s.exec(member)?.[1].replace(/^/, 'o') ?? `n${member}`;
  const expected = [
    ...receipts.map((token) => `r${token}`),
    ...outcomes.map((key) => `o${key}`),
    ...rates.map((line) => `l${line}`),
    ...names.map(expiryOfName),
  ];
  assert.deepEqual(new Set(Object.keys(times)), new Set(expected));
  for (const [member, time] of Object.entries(times))
    assert.ok(time <= (Number(seconds) + 1) * 1000 + HOUR, `${member} stays until ${time}`);
}

/** A status without its key, times and attempts, which have tests of their own. */
export async function briefStatus(channel, id) {
  const status = await channel.status(id);
  for (const name of ['key', 'publishedAt', 'endedAt', 'attempts']) delete status?.[name];
  return status;
}

/** Waits until the status has all that `expected` has, and returns it. */
export function untilStatus(channel, id, expected) {
  let status;
  const matches = ([key, value]) => JSON.stringify(status?.[key]) === JSON.stringify(value);
  return until(
    async () => {
      status = await channel.status(id);
      return Object.entries(expected).every(matches) && status;
    },
    () => `the status ${JSON.stringify(expected)}, which is ${JSON.stringify(status)}`,
  );
}

/** Subscribes, and returns a list that grows by each message that starts. */
export function consume(channel, process = () => {}, event = {}) {
  const started = [];
  channel.subscribe({
    ...event,
    process(message, context) {
      started.push(message);
      return process(message, context);
    },
  });
  return started;
}

/** Resolves once the waiter has looked at its message, which shows by a progress value. */
export async function follow(channel, id) {
  let result;
  await new Promise((onProgress, reject) => {
    result = channel.result(id, { onProgress });
    result.catch(reject);
  });
  return { result };
}
