import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record } from '../support/queue.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import {
  CHANNEL,
  DURABLE,
  assertOneOutageLogged,
  assertSameMembers,
  attempted,
  leasesPass,
  namesOf,
  outageBegins,
  outagesBegun,
  scenario,
} from './scenario.mjs';

const FEW_RETRIES = { connectionRetryMaxAttempts: 1, connectionRetryDelay: 10 };
const OUTAGES = {
  'Redis is killed': { begin: (redis) => redis.stop('SIGKILL'), end: (redis) => redis.start() },
  'Redis shuts down': { begin: (redis) => redis.stop(), end: (redis) => redis.start() },
  'the network is down': { begin: (_, link) => link.refuse(), end: (_, link) => link.restore() },
};

describe('an outage longer than the connection retries and the lease', { concurrency: true }, () => {
  for (const [cause, { begin, end }] of Object.entries(OUTAGES)) {
    it(`steals no running job, and has outcomes written late, when ${cause}`, async (t) => {
      const { redis, proxy, publish, worker, queue, emptied, deadLetters, length } = await scenario(
        t,
        DURABLE,
      );
      const link = await proxy();
      const options = { url: link.url, ...FEW_RETRIES };
      await publish(['runs on', 'succeeds', 'dies']);
      await publish(['is retried'], { maxRetries: 1 });
      const holder = await worker({ ...options, act: 'hold', concurrency: 4 });
      await holder.started(4);
      await holder.call('unsubscribe', CHANNEL);
      const rival = await queue(options);
      const attempts = record(rival, CHANNEL, { concurrency: 5 });
      await until(() => blockedReaders(redis.client), 'the rival reads');

      await begin(redis, link);
      await holder.finish('succeeds');
      await holder.fail('dies');
      await holder.fail('is retried');
      await leasesPass(2.5);
      assert.deepEqual([rival.isConnected(), (await rival.health()).status], [true, 'down']);
      await end(redis, link);

      await publish(['new']);
      await until(async () => (await length()) === 1, 'only the running job is left');
      await leasesPass(2);
      await holder.finish('runs on');
      await emptied();
      assertSameMembers(namesOf(attempts), ['is retried', 'new']);
      assert.deepEqual(
        (await deadLetters(1)).map(({ content }) => content.name),
        ['dies'],
      );
      assert.deepEqual(holder.eventsOf('abort'), []);
      await assertOneOutageLogged(holder);
      await assertOneOutageLogged(rival);
      assert.equal((await rival.health()).status, 'ok');
    });
  }

  it('steals nothing when an instance starts just as Redis returns', async (t) => {
    const { redis, publish, worker, queue, emptied } = await scenario(t, DURABLE);
    await publish(['job']);
    const holder = await worker({ act: 'hold', lease: 2000 });
    await holder.started(1);
    await redis.stop('SIGKILL');
    await leasesPass(3);

    // The newcomer has seen no outage, and finds an entry that has been idle for longer than its lease.
    holder.freeze();
    await redis.start();
    const stolen = record(await queue({ lease: 2000 }), CHANNEL);
    await until(() => blockedReaders(redis.client), 'the newcomer reads');
    holder.thaw();

    await leasesPass(2);
    await holder.finish('job');
    await emptied();
    assert.equal(stolen.length, 0);
  });

  it('gives an instance that comes back later a lease to renew', async (t) => {
    const { proxy, publish, worker, queue, emptied } = await scenario(t);
    const lease = 3000;
    const [early, late] = [await proxy(), await proxy()];
    await publish(['job']);
    const holder = await worker({ url: late.url, act: 'hold', lease });
    await holder.started(1);
    const rival = await queue({ url: early.url, lease });
    const stolen = record(rival, CHANNEL);
    late.refuse();
    early.refuse();
    await leasesPass(1.1, lease);

    early.restore();
    await assertOneOutageLogged(rival);
    await leasesPass(0.6, lease);
    late.restore();

    await assertOneOutageLogged(holder);
    await holder.finish('job');
    await emptied();
    assert.equal(stolen.length, 0);
  });

  it('does not hide an instance that died in it', async (t) => {
    const { redis, publish, worker, queue, emptied } = await scenario(t, DURABLE);
    await publish(['job']);
    const victim = await worker({ act: 'hold' });
    await victim.started(1);
    const survivor = await queue();
    const attempts = record(survivor, CHANNEL);

    await redis.stop('SIGKILL');
    await victim.kill();
    await outageBegins(survivor);
    await redis.start();

    await emptied();
    assert.deepEqual(namesOf(attempts), ['job']);
  });

  it('serves a subscription made in it, and is logged once for many channels', async (t) => {
    const { redis, queue } = await scenario(t);
    const consumer = await queue(FEW_RETRIES);
    const channels = ['a', 'b', 'c', 'late'];
    const attempts = channels.slice(0, 3).map((channel) => record(consumer, channel));
    await until(async () => (await blockedReaders(redis.client)) === 3, 'three reads block');

    await redis.stop('SIGKILL');
    await outageBegins(consumer);
    attempts.push(record(consumer, 'late'));
    await leasesPass(1);
    await redis.start();

    await Promise.all(channels.map((name) => consumer.publish(name, { name })));
    await Promise.all(attempts.map((list) => attempted(list, 1)));
    assert.deepEqual(namesOf(attempts.flat()), channels);
    await assertOneOutageLogged(consumer);
  });
});

describe('connections that drop and can be opened again at once', () => {
  it('are no outage', async (t) => {
    const { redis, send, queue } = await scenario(t);
    const consumer = await queue();
    const attempts = record(consumer, CHANNEL);
    await consumer.publish(CHANNEL, { name: 'before' });
    await attempted(attempts, 1);
    await until(() => blockedReaders(redis.client), 'a read blocks');

    await send('CLIENT', 'KILL', 'TYPE', 'normal');
    await consumer.publish(CHANNEL, { name: 'after' });

    await attempted(attempts, 2);
    assert.deepEqual(outagesBegun(consumer.logs), []);
    assert.ok((await consumer.health()).reconnects > 0);
  });
});
