// A page of rows has channels in different slots, so each has its own fence.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { afterAdapters, disposeAfter } from '../support/cleanup.mjs';
import { recordStarts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { connectQueue } from '../support/queue.mjs';
import { startCluster } from '../support/topology.mjs';
import { until } from '../support/wait.mjs';
import { createPool, startDatabase } from './databases.mjs';
import { freezing, STATEMENTS } from './stage.mjs';

test('on a Cluster a frozen relay is fenced on every shard, and a shard that is down holds up only its channels', async (t) => {
  const [cluster, database] = await Promise.all([startCluster(), startDatabase('postgres')]);
  const pool = createPool(database.url);
  afterAdapters(t, pool.end);
  for (const server of [cluster, database]) disposeAfter(t, server);
  const open = async (query) => {
    const queue = await connectQueue(t, { url: cluster.url, lease: 1000 });
    return { queue, outbox: queue.outbox({ dialect: 'postgres', query }) };
  };
  const frozen = freezing(pool.query, STATEMENTS['reading the bodies'], 'after');
  const [old, { queue, outbox }] = [await open(frozen.query), await open(pool.query)];
  const channels = ['a', 'b', 'c'].map((name) => queue.channel(name));
  const nodes = await Promise.all(channels.map(({ name }) => cluster.primary(name)));
  assert.equal(new Set(nodes).size, 3);
  const starts = channels.map((channel) => recordStarts(channel));
  const publish = (message) =>
    Promise.all(channels.map((channel) => outbox.publish(pool.query, channel, message)));
  const untilRows = (count) =>
    until(
      async () => (await pool.rows("SELECT 1 FROM queue_outbox WHERE state <> 'lease'")).length === count,
      `${count} rows`,
    );
  const done = () => untilRows(0).then(() => Promise.all(channels.map((channel) => channel.settled())));

  await pool.query(outbox.sql);
  await publish(0);
  await old.outbox.start();
  await frozen.reached;
  await outbox.start();
  await done();
  frozen.wake();
  await old.outbox.stop();
  await done();
  assert.deepEqual(starts, [[0], [0], [0]]);

  await nodes[0].kill();
  for (const number of [1, 2]) await publish(number);
  await untilRows(2);
  await nodes[0].restart();
  await done();
  assert.deepEqual(
    starts,
    range(3).map(() => range(3)),
  );
});
