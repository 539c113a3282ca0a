// A rate holds where the handlers start. These tests block the event loop, so they run one at a time.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, subscribeAll, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { openChannels } from '../support/queue.mjs';
import { blockEventLoop } from '../support/wait.mjs';

const redis = await serverForFile();
const rate = { max: 10, per: 500, burst: 1 };
/** A little short of `per`: a busy machine can stop the process between the last check and the handler. */
const WINDOW_MS = 450;
const COUNT = 26;

for (const [whose, settings, options, instances] of [
  ["a channel's rate", { rate }, {}, 1],
  ["a channel's rate over three instances", { rate }, {}, 3],
  ["a group's rate", { groups: { rate, concurrency: COUNT } }, { group: 'a' }, 1],
]) {
  it(`${whose} holds after the event loop was blocked, and costs no message an attempt`, async (t) => {
    const channels = await openChannels(t, redis, instances);
    await channels[0].configure(settings);
    await Promise.all(range(COUNT).map((number) => channels[0].publish(number, options)));
    const [times, counts] = [[], []];
    const starts = recordStarts(channels, {
      concurrency: COUNT,
      process(_, { retried, deliveries }) {
        times.push(performance.now());
        counts.push([retried, deliveries]);
      },
    });
    await untilAttempts(starts, 2);
    blockEventLoop(600);
    await untilAttempts(starts, COUNT);

    const inWindowFrom = (from) => times.filter((time) => time >= from && time < from + WINDOW_MS).length;
    const most = Math.max(...times.map(inWindowFrom));
    assert.ok(most <= rate.max + rate.burst, `${most} handlers started in one window`);
    assert.deepEqual(
      starts.toSorted((a, b) => a - b),
      range(COUNT),
    );
    assert.deepEqual(
      counts,
      range(COUNT).map(() => [0, 1]),
    );
  });
}

const HOURLY = { max: 1, per: 3_600_000 };

for (const [whose, settings] of [
  ["a channel's rate", { rate: HOURLY }],
  ["a group's rate", { groups: { rate: HOURLY } }],
]) {
  it(`a start that ${whose} has granted is not lost to a blocked event loop, beside another instance`, async (t) => {
    const channels = await openChannels(t, redis, 2);
    await channels[0].configure(settings);
    const starts = await subscribeAll(channels);
    await channels[0].publish('first', { group: 'a', delay: 700 });
    blockEventLoop(1600);
    await untilAttempts(starts, 1);
  });
}
