import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, record } from '../../support/handlers.mjs';
import { untilStats } from '../../support/inspect.mjs';
import { range } from '../../support/lists.mjs';
import { connectQueue, openChannel, publishAll } from '../../support/queue.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';

const redis = await redisForFile();
const COUNT = 6;

const FILLS = {
  'messages due at different times': (queue, channel) =>
    Promise.all(range(COUNT).map((n) => queue.publish(channel, n, { delay: (COUNT - n) * HOUR }))),
  'messages due at once': (queue, channel) => publishAll(queue, channel, range(COUNT), { delay: HOUR }),
  async retries(queue, channel) {
    await publishAll(queue, channel, range(COUNT), {
      maxRetries: 1,
      backoff: { type: 'fixed', delay: HOUR },
    });
    record(queue, channel, { process: fail });
    await untilStats(queue, channel, { delayed: COUNT });
    await queue.drain();
  },
};

describe('the next page goes on when the last message of a page has gone', { concurrency: true }, () => {
  for (const [what, fill] of Object.entries(FILLS)) {
    for (const change of ['removeDelayed', 'runDelayed']) {
      it(`by ${change}, among ${what}`, async (t) => {
        const { queue, channel } = await openChannel(t, redis);
        await fill(queue, channel);
        const all = await queue.delayed(channel);

        assert.equal(await queue[change](channel, [all[2].id]), 1);

        // Each page of the command comes from a new process.
        const another = await connectQueue(t, { url: redis.url });
        assert.deepEqual(await another.delayed(channel, { after: all[2].id }), all.slice(3));
      });
    }
  }
});
