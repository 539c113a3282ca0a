// A generator's body does not run when it is called, so it must never count as a handler that has succeeded.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { untilDead } from '../support/inspect.mjs';
import { openChannel, queueError } from '../support/queue.mjs';
import { redisForFile } from '../support/redis.mjs';

const redis = await redisForFile();
const GENERATORS = [function* () {}, async function* () {}];
const INTERFACES = {
  "the host's interface": (queue, name, event) => queue.subscribe(name, event),
  'a typed channel': (queue, name, event) => queue.channel(name).subscribe(event),
};

for (const [title, subscribe] of Object.entries(INTERFACES)) {
  it(`${title} refuses a generator as process, and fails an attempt that returns one`, async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    for (const process of GENERATORS) {
      assert.throws(
        () => subscribe(queue, channel, { process }),
        queueError('INVALID_ARGUMENT', 'remove the *'),
      );
    }
    subscribe(queue, channel, { process: async (index) => GENERATORS[index]() });
    for (const index of GENERATORS.keys()) await queue.publish(channel, index, { maxRetries: 1 });
    for (const { reason, retried, error } of await untilDead(queue, channel, 2)) {
      assert.deepEqual([reason, retried], ['failed', 1]);
      assert.match(error, /is a generator/);
    }
  });
}
