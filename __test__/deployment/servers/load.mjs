import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { untilNoMessages } from '../../support/inspect.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { until } from '../../support/wait.mjs';

const BATCH = 5;
const PAUSE_MS = 25;
const RESUME = { timeout: 40_000 };

/** One adapter publishes numbers to `channel` until `finish`, while two others consume them. */
export async function startLoad(t, channel, options) {
  const connect = () => connectQueue(t, { lease: 2000, ...options });
  const [publisher, ...consumers] = await Promise.all([connect(), connect(), connect()]);
  const runs = new Map();
  for (const consumer of consumers) {
    consumer.subscribe(channel, {
      concurrency: 10,
      async process(number) {
        await sleep(1);
        runs.set(number, (runs.get(number) ?? 0) + 1);
      },
    });
  }

  let published = 0;
  let stopped = false;
  const rejections = [];
  const publishing = (async () => {
    for (let batch = 0; !stopped; batch++) {
      const numbers = Array.from({ length: BATCH }, (_, index) => batch * BATCH + index);
      const sent = numbers.map((number) => publisher.publish(channel, number));
      const results = await Promise.allSettled(sent);
      rejections.push(
        ...results.filter(({ status }) => status === 'rejected').map(({ reason }) => reason.message),
      );
      published += BATCH;
      await sleep(PAUSE_MS);
    }
  })();
  t.after(() => (stopped = true));

  const load = {
    /** Waits until messages that are published from now on have been confirmed and have run. */
    async flows() {
      const goal = published + 5 * BATCH;
      const state = () =>
        `${published} published, ${runs.size} run, log: ${JSON.stringify(publisher.logs.slice(-3))}`;
      await until(
        () => published > goal && runs.has(goal),
        () => `messages flow; ${state()}`,
        RESUME,
      );
    },

    /** Asserts that every publish was confirmed and has run. Resolves with the number of repeats. */
    async finish() {
      stopped = true;
      await publishing;
      assert.deepEqual(rejections, []);
      await untilNoMessages(publisher, channel);
      const lost = Array.from({ length: published }, (_, number) => number).filter(
        (number) => !runs.has(number),
      );
      assert.deepEqual(lost, []);
      assert.equal((await publisher.stats(channel)).dead, 0);
      const repeats = [...runs.values()].reduce((sum, count) => sum + count - 1, 0);
      t.diagnostic(`${published} messages, ${repeats} repeats`);
      return repeats;
    },
  };
  await load.flows();
  return load;
}
