import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { record } from '../support/handlers.mjs';
import { openChannel, queueError } from '../support/queue.mjs';
import { redisForFile, untilEmpty } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();

const nested = async (depth, call) => void (await (depth > 0 ? nested(depth - 1, call) : call()));

const MANNERS = {
  'at once': (stop) => stop(),
  'after other work': (stop) => sleep(5).then(stop),
  'deep in its calls': (stop) => nested(30, stop),
  'with other promises': (stop) => Promise.all([sleep(1), stop()]),
  async 'some time after it began'(stop) {
    const stopping = stop();
    await sleep(50);
    await stopping;
  },
};

describe('a handler', { concurrency: true }, () => {
  for (const [method, manners] of Object.entries({ drain: ['at once'], close: Object.keys(MANNERS) })) {
    for (const manner of manners) {
      it(`that awaits ${method} ${manner} is refused by name, and the stop goes on`, async (t) => {
        const { queue, channel } = await openChannel(t, redis);
        await queue.publish(channel, 1);
        let refusal;
        record(queue, channel, {
          process: () => MANNERS[manner](() => queue[method]()).catch((error) => (refusal = error)),
        });

        await until(() => refusal, 'the refusal');

        queueError('AWAITED_IN_HANDLER', `void queue.${method}()`)(refusal);
        await untilEmpty(redis.client, channel);
        await until(() => queue.isConnected() === (method === 'drain'), 'the end of the stop');
      });
    }
  }

  it('may start a stop that it does not await, and await that of another adapter', async (t) => {
    const [{ queue, channel }, other] = [await openChannel(t, redis), await openChannel(t, redis)];
    await Promise.all([queue.publish(channel, 1), other.queue.publish(other.channel, 1)]);
    const slow = record(other.queue, other.channel, { process: () => sleep(300) });
    await until(() => slow.length > 0, 'the other handler');
    let closed;
    record(queue, channel, {
      async process() {
        closed = queue.close();
        await other.queue.close();
      },
    });

    await until(() => closed !== undefined, 'the handler');
    await closed;

    assert.deepEqual([queue.isConnected(), other.queue.isConnected()], [false, false]);
    assert.deepEqual(
      [await redis.client.xLen(channel), queue.logs.filter(({ level }) => level === 'warn')],
      [0, []],
    );
  });
});
