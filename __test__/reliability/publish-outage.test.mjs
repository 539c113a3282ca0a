import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { range } from '../support/lists.mjs';
import { logged, outageBegins } from '../support/logs.mjs';
import { publishAll, queueError } from '../support/queue.mjs';
import { streamEntries } from '../support/redis.mjs';
import { CHANNEL, leasesPass, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const MIB = 2 ** 20;
/** It also bounds the publishes that are to succeed. */
const publishTimeout = 3000;
const OUTAGES = { 'refuses connections': 'refuse', 'is silent': 'stall' };

const storedIn = async ({ redis }) =>
  (await streamEntries(redis.client, CHANNEL)).map(({ fields }) => JSON.parse(fields.content));

async function publisher(t, options) {
  const stage = await scenario(t);
  const link = await stage.proxy();
  const queue = await stage.queue({ url: link.url, ...options });
  await queue.publish('another channel', 'opens the connection');
  return { stage, link, queue, stored: () => storedIn(stage) };
}

describe('a publish in an outage', { concurrency: true }, () => {
  for (const [outage, begin] of Object.entries(OUTAGES)) {
    it(`waits while Redis ${outage}, and is then stored in call order`, async (t) => {
      const { link, queue, stored } = await publisher(t);

      link[begin]();
      const early = publishAll(queue, CHANNEL, range(400));
      await leasesPass(1);
      const late = publishAll(queue, CHANNEL, range(600).slice(400));
      link.restore();

      await Promise.all([early, late]);
      assert.deepEqual(await stored(), range(600));
    });

    it(`rejects after publishTimeout while Redis ${outage}, logged and counted`, async (t) => {
      const { link, queue, stored } = await publisher(t, { publishTimeout });

      link[begin]();
      const calledAt = performance.now();
      await Promise.all(
        range(3).map((n) => assert.rejects(queue.publish(CHANNEL, n), queueError('PUBLISH_TIMEOUT'))),
      );

      assert.ok(performance.now() - calledAt >= publishTimeout - 5, 'it gave up early');
      await until(() => logged(queue.logs, 'error', /publish/).length > 0, 'the rejection is logged');
      link.restore();
      await queue.publish(CHANNEL, 'after');
      assert.equal((await stored()).at(-1), 'after');
      assert.match(await queue.metrics(), /publish_rejected_total\{channel="jobs"\} 3$/m);
    });
  }

  it('that timed out before it could be sent is not stored later', async (t) => {
    // No proxy: its port takes bytes before it refuses the connection, and then the publish has been sent.
    const stage = await scenario(t);
    const queue = await stage.queue({ publishTimeout });
    await stage.redis.stop('SIGKILL');
    await assert.rejects(queue.publish(CHANNEL, 'given up'), queueError('PUBLISH_TIMEOUT'));

    await stage.redis.start();
    await queue.publish(CHANNEL, 'after');

    assert.deepEqual(await storedIn(stage), ['after']);
  });

  it('is rejected by close, which does not wait for publishTimeout', async (t) => {
    const { link, queue } = await publisher(t, { publishTimeout: 600_000 });
    link.refuse();
    const rejected = assert.rejects(queue.publish(CHANNEL, 'waiting'), queueError('CLOSED'));

    await queue.close();

    await rejected;
  });
});

// By itself, since it keeps the event loop busy.
describe('waiting publishes', () => {
  it('are bounded at 128 MiB, and their room comes back', async (t) => {
    const stage = await scenario(t);
    const queue = stage.operator;
    const message = 'x'.repeat(4 * MIB - 1000);
    await stage.redis.stop('SIGKILL');
    const waiting = [queue.publish(CHANNEL, message)];
    await outageBegins(queue);

    waiting.push(...range(31).map(() => queue.publish(CHANNEL, message)));
    await assert.rejects(queue.publish(CHANNEL, message), queueError('PUBLISH_BUFFER_FULL'));

    assert.equal((await queue.health()).waitingPublishes, 32);
    await stage.redis.start();
    await Promise.all(waiting);
    await queue.publish(CHANNEL, message);
    assert.equal(await stage.length(), 33);
  });
});
