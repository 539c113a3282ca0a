import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers } from '../support/lists.mjs';
import { assertOneOutageLogged, outageBegins, outagesBegun } from '../support/logs.mjs';
import { blockedReaders } from '../support/redis.mjs';
import {
  CHANNEL,
  DURABLE,
  LEASE,
  leasesPass,
  renewed,
  scenario,
  STEADY_LEASE,
  takeOverPasses,
} from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const FEW_RETRIES = { connectionRetryMaxAttempts: 1, connectionRetryDelay: 10 };
const OUTAGES = {
  'Redis is killed': { begin: (redis) => redis.stop('SIGKILL'), end: (redis) => redis.start() },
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
      await outageBegins(rival);
      await leasesPass(1.1, STEADY_LEASE);
      assert.deepEqual([rival.isConnected(), (await rival.health()).status], [true, 'down']);
      await end(redis, link);

      await publish(['new']);
      await until(async () => (await length()) === 1, 'only the running job is left');
      await leasesPass(1.5);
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
    const { redis, proxy, publish, worker, queue, emptied, held } = await scenario(t, DURABLE);
    const link = await proxy();
    await publish(['job']);
    const holder = await worker({ act: 'hold' });
    await holder.started(1);
    await redis.stop('SIGKILL');
    await leasesPass(1.1);

    // The newcomer has seen no outage, and finds an entry that has been idle for longer than its lease.
    holder.freeze();
    await redis.start();
    const newcomer = await queue({ url: link.url, lease: 10 * LEASE });
    const stolen = record(newcomer, CHANNEL);
    await link.stallAfter(/XREADGROUP/);
    // So its second look comes after the renewal, however long the holder takes to wake.
    holder.thaw();
    await renewed({ held });
    link.restore();

    await takeOverPasses(0);
    await holder.finish('job');
    await emptied();
    assert.equal(stolen.length, 0);
  });

  it('gives an instance that comes back later a lease to renew', async (t) => {
    const { redis, proxy, publish, worker, queue, emptied } = await scenario(t);
    const [early, late] = [await proxy(), await proxy()];
    await publish(['job']);
    const holder = await worker({ url: late.url, act: 'hold', lease: STEADY_LEASE });
    await holder.started(1);
    const rival = await queue({ url: early.url, lease: 6 * LEASE });
    const stolen = record(rival, CHANNEL);
    await until(() => blockedReaders(redis.client), 'the rival reads');
    late.refuse();
    early.refuse();
    await outageBegins(rival);
    await leasesPass(1, STEADY_LEASE);

    early.restore();
    await assertOneOutageLogged(rival);
    await takeOverPasses(0);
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
    const survivor = await queue({ lease: LEASE });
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
    await Promise.all(attempts.map((list) => untilAttempts(list, 1)));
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
    await untilAttempts(attempts, 1);
    await until(() => blockedReaders(redis.client), 'a read blocks');

    await send('CLIENT', 'KILL', 'TYPE', 'normal');
    await consumer.publish(CHANNEL, { name: 'after' });

    await untilAttempts(attempts, 2);
    assert.deepEqual(outagesBegun(consumer.logs), []);
    assert.ok((await consumer.health()).reconnects > 0);
  });
});
