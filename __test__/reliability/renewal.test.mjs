import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { never, record, untilAttempts } from '../support/handlers.mjs';
import { names } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { CHANNEL, ENDLESS_LEASE, LEASE, leasesPass, renewed, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

describe('a lease', { concurrency: true }, () => {
  it('is renewed when Redis takes no new connection', async (t) => {
    const { redis, publish, queue, send, held } = await scenario(t);
    await publish(['quick']);
    const attempts = record(await queue({ lease: LEASE }), CHANNEL, {
      process: ({ name }) => name === 'long' && never(),
    });
    await untilAttempts(attempts, 1);
    await until(() => blockedReaders(redis.client), 'a read blocks');
    await send('CONFIG', 'SET', 'maxclients', 1);

    await publish(['long']);

    await untilAttempts(attempts, 2);
    await leasesPass(1);
    await renewed({ held });
  });

  it('that Redis refuses to renew is logged', async (t) => {
    const { publish, queue, send, proxy } = await scenario(t);
    const unreachablePrimary = await proxy();
    unreachablePrimary.refuse();
    await publish(['long']);
    const holder = await queue({ lease: LEASE });
    await untilAttempts(record(holder, CHANNEL, { process: never }), 1);

    await send('REPLICAOF', '127.0.0.1', unreachablePrimary.port);

    const refusals = () => logged(holder.logs, 'warn', /\(jobs\): .*refuses to renew.*READONLY/);
    await until(() => refusals().length > 0, 'the refusal is logged');
    await leasesPass(1);
    await send('REPLICAOF', 'NO', 'ONE');
    assert.equal(refusals().length, 1);
  });

  it('runs out for an instance whose connections are cut again and again', async (t) => {
    const { publish, queue, proxy, worker } = await scenario(t);
    await publish(['job']);
    const dying = await worker({ act: 'hold' });
    await dying.started(1);
    const link = await proxy();
    // To dial again may take a tenth of this lease before it counts as an outage.
    const attempts = record(await queue({ url: link.url, lease: 10 * LEASE }), CHANNEL);
    const cutting = setInterval(() => link.cut(), 400);
    t.after(() => clearInterval(cutting));

    await dying.kill();

    await untilAttempts(attempts, 1);
    assert.equal(attempts[0].context.deliveries, 2);
  });
});

// By itself, since all adapters of a process share one thread.
it('a lease is renewed while thousands of channels are inspected', async (t) => {
  // In a debug build, to inspect these takes that thread longer than a take-over.
  const count = 4000;
  const { publish, queue, worker } = await scenario(t);
  const holder = await queue({ lease: LEASE });
  await Promise.all(names(count, 'channel').map((channel) => holder.publish(channel, {})));
  await publish(['long'], { timeout: ENDLESS_LEASE });
  const attempts = record(holder, CHANNEL, { process: never });
  await untilAttempts(attempts, 1);
  const rival = await worker();

  const [text, channels] = await Promise.all([holder.metrics(), holder.channels()]);

  await leasesPass(1);
  assert.deepEqual([rival.starts, attempts[0].context.signal.aborted], [[], false]);
  assert.equal(text.match(/^digiforce_queue_waiting\{channel="channel-\d+"\} 1$/gm).length, count);
  assert.equal(channels.length, count + 1);
});
