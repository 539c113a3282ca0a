import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { disposeAfter } from '../../support/cleanup.mjs';
import { callDashboard, startDashboard } from '../../support/command.mjs';
import { messagesOf, record } from '../../support/handlers.mjs';
import { untilNoMessages } from '../../support/inspect.mjs';
import { logged } from '../../support/logs.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { startCluster } from '../../support/topology.mjs';
import { gate, until } from '../../support/wait.mjs';
import { startLoad } from './load.mjs';

const CHANNEL = 'orders';
const LEASE = 1000;

async function channelOn(cluster, node) {
  for (let index = 0; ; index++) {
    if ((await cluster.primary(`channel-${index}`)) === node) return `channel-${index}`;
  }
}

describe('a cluster that changes', { concurrency: true }, () => {
  test('redirects an adapter whose slot map is old, with every kind of message intact', async (t) => {
    const cluster = disposeAfter(t, await startCluster());
    const [queue, operator] = await Promise.all([1, 2].map(() => connectQueue(t, { url: cluster.url })));
    const dedupe = { key: 'once', ttl: 60_000 };
    await queue.publish(CHANNEL, 'waiting', { dedupe });
    await queue.publish(CHANNEL, 'delayed', { delay: 60_000 });
    assert.equal((await operator.stats(CHANNEL)).waiting, 1);

    await cluster.migrateSlot(CHANNEL);
    assert.equal((await queue.enqueue(CHANNEL, 'again', { dedupe })).duplicate, true);
    assert.equal(await operator.runDelayed(CHANNEL, { all: true }), 1);
    const attempts = record(queue, CHANNEL);
    await untilNoMessages(queue, CHANNEL);
    assert.deepEqual(messagesOf(attempts), ['waiting', 'delayed']);
    assert.deepEqual(logged([...queue.logs, ...operator.logs], 'warn'), []);
  });

  test('moves a slot round all shards under load, and no message is lost or runs twice', async (t) => {
    const cluster = disposeAfter(t, await startCluster());
    const load = await startLoad(t, CHANNEL, { url: cluster.url, lease: 10_000 });
    for (const _ of cluster.shards) {
      // The pause lets commands meet each state of a half-moved slot.
      await cluster.migrateSlot(CHANNEL, { afterStep: () => sleep(100) });
      await load.flows();
      await cluster.settled();
    }
    assert.equal(await load.finish(), 0);
  });

  test('keeps the lease of a running message through a migration that outlasts it', async (t) => {
    const cluster = disposeAfter(t, await startCluster());
    const queues = await Promise.all([1, 2].map(() => connectQueue(t, { url: cluster.url, lease: LEASE })));
    const held = gate();
    const attempts = queues.map((queue) => record(queue, CHANNEL, { process: () => held.opened }));
    await queues[0].publish(CHANNEL, 'long');
    await until(() => attempts.flat().length === 1, 'the message runs');

    // Two leases pass before the stream has moved, and two after.
    const [source, places] = [await cluster.primary(CHANNEL), new Set()];
    await cluster.migrateSlot(CHANNEL, {
      async afterStep() {
        const isAtSource = (await source.call('KEYS', CHANNEL)).length > 0;
        if (!places.has(isAtSource)) await sleep(2 * LEASE);
        places.add(isAtSource);
      },
    });
    assert.equal(places.size, 2);
    assert.equal(attempts.flat()[0].context.signal.reason?.code === 'LEASE_LOST', false);
    held.open();
    await untilNoMessages(queues[0], CHANNEL);
    assert.equal(attempts.flat().length, 1);
  });

  test('records a success and serves other slots in the middle of a migration, while a publish waits', async (t) => {
    const cluster = disposeAfter(t, await startCluster());
    const source = await cluster.primary(CHANNEL);
    const neighbour = await channelOn(cluster, source);
    const queue = await connectQueue(t, { url: cluster.url });
    const held = gate();
    const attempts = record(queue, CHANNEL, { process: () => held.opened });
    const others = record(queue, neighbour);
    await queue.publish(CHANNEL, 'before');
    await until(() => attempts.length === 1, 'the message runs');

    let publish;
    await cluster.migrateSlot(CHANNEL, {
      async afterStep(keysMoved) {
        if (keysMoved > 0) return;
        publish = queue.publish(CHANNEL, 'during');
        held.open();
        await until(async () => (await source.call('XLEN', CHANNEL)) === 0, 'the success is recorded');
        await queue.publish(neighbour, 'hello');
        await until(() => others.length === 1, 'another slot of the shard delivers');
      },
    });
    await publish;
    await untilNoMessages(queue, CHANNEL);
    assert.deepEqual(messagesOf(attempts), ['before', 'during']);
  });

  test('shows the other channels on the dashboard in the middle of a migration', async (t) => {
    const cluster = disposeAfter(t, await startCluster());
    const queue = await connectQueue(t, { url: cluster.url });
    await Promise.all([CHANNEL, 'other'].map((channel) => queue.publish(channel, 'hello')));
    const dashboard = await startDashboard(t, cluster.url);

    let reply;
    await cluster.migrateSlot(CHANNEL, {
      async afterStep(keysMoved) {
        if (keysMoved !== 1) return;
        reply = await callDashboard(dashboard, 'summaries', { channels: [CHANNEL, 'other'] });
      },
    });
    const [moving, other] = reply.result.rows;
    assert.match(moving.error, /TRYAGAIN/);
    assert.equal(other.waiting, 1);
  });

  test('connects while a shard is down, and serves the others', async (t) => {
    const cluster = disposeAfter(t, await startCluster({ args: ['--cluster-require-full-coverage', 'no'] }));
    const channel = await channelOn(cluster, cluster.nodes[1]);
    await cluster.nodes[0].kill();
    const queue = await connectQueue(t, { url: cluster.url });
    const attempts = record(queue, channel);
    await queue.publish(channel, 'hello', { delay: 10 });
    await untilNoMessages(queue, channel);
    assert.deepEqual(messagesOf(attempts), ['hello']);
    assert.notEqual((await queue.health()).status, 'ok');
  });

  test('serves the other shards while one is frozen', async (t) => {
    // The cluster never notices, so only the adapter could hold the other shards up.
    const cluster = disposeAfter(t, await startCluster());
    const [stuck, flowing] = ['a', 'b'];
    const frozen = await cluster.primary(stuck);
    assert.notEqual(await cluster.primary(flowing), frozen);
    const queue = await connectQueue(t, { url: cluster.url });
    const attempts = record(queue, stuck);
    await queue.publish(stuck, 'before');
    await untilNoMessages(queue, stuck);

    frozen.freeze();
    const waiting = queue.publish(stuck, 'during');
    const others = record(queue, flowing);
    await queue.publish(flowing, 'hello');
    await until(() => others.length === 1, 'the other shard delivers');
    frozen.thaw();
    await waiting;
    await untilNoMessages(queue, stuck);
    assert.deepEqual(messagesOf(attempts), ['before', 'during']);
  });
});
