// Idle consumers do not wake each other. Each cost is set against an idle channel's over the same time.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { fail, subscribeAll, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { linesSoFar, monitorLines } from '../support/monitor.mjs';
import { openChannels, publishGrouped } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const CONSUMERS = 10;

/** Gives, for each channel, the requests that name it while `action` runs. A script is one request. */
async function requestsDuring(t, { url, client }, channels, action) {
  const lines = await monitorLines(t, url);
  await action();
  const requests = (await linesSoFar(client, lines)).filter((line) => !line.includes(' lua] '));
  return channels.map(({ name }) => requests.filter((line) => line.includes(name)).length);
}

async function idleChannel(t, redis, count, process) {
  const channels = await openChannels(t, redis, count);
  await subscribeAll(channels, process);
  return channels[0];
}

describe('messages that can not start cost what an idle channel does', { concurrency: true }, () => {
  const rate = { max: 1, per: HOUR };
  const rest = (scope) => () => Promise.reject(new RetryLater(HOUR, { scope }));
  const hang = () => new Promise(() => {});

  for (const [why, { settings, options, process }] of Object.entries({
    'their group rests': { process: rest('group') },
    'their channel rests': { process: rest('channel') },
    'a retry is in backoff': {
      options: { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } },
      process: fail,
    },
    "their group's rate is spent": { settings: { groups: { rate } } },
    "their channel's rate is spent": { settings: { rate } },
    'their group is held': { settings: { groups: { onDead: 'hold' } }, process: fail },
    'the first of their group runs': { process: hang },
  })) {
    it(`when ${why}`, async (t) => {
      const redis = await redisForTest(t);
      // A running message has a lease to watch on any channel.
      const idle = await idleChannel(t, redis, CONSUMERS, process === hang ? hang : undefined);
      const channels = await openChannels(t, redis, CONSUMERS);
      if (settings) await channels[0].configure(settings);
      const starts = await subscribeAll(channels, process);
      // Both were last used at the same time, so neither has had longer to go quiet.
      await Promise.all([idle.publish('plain'), publishGrouped(channels[0], ['a1', 'a2', 'a3'], options)]);
      await untilAttempts(starts, 1);
      // Every consumer first looks at what has changed.
      let [usual, cost] = [];
      await until(
        async () => {
          [usual, cost] = await requestsDuring(t, redis, [idle, channels[0]], () => sleep(2000));
          return cost <= 1.5 * usual + 2 * CONSUMERS;
        },
        () => `fewer requests than ${cost}, with ${usual} for an idle channel`,
      );
      assert.deepEqual(starts, ['a1']);
    });
  }
});

describe(
  'a publish costs about the same beside many idle consumers as beside one',
  { concurrency: true },
  () => {
    const PUBLISHES = 20;

    for (const [kind, optionsOf, settings] of [
      ['to one group', () => ({ group: 'a' })],
      ['to a new group', (number) => ({ group: `group ${number}` })],
      ['with a priority', () => ({ priority: 3 })],
      ['under a limit', () => ({}), { concurrency: 100 }],
    ]) {
      it(kind, async (t) => {
        async function costBeside(count) {
          const redis = await redisForTest(t);
          const idle = await idleChannel(t, redis, count);
          const channels = await openChannels(t, redis, count);
          const [channel] = channels;
          if (settings) await channel.configure(settings);
          const starts = await subscribeAll(channels);
          // The first of its kind changes how every consumer reads, and they may take some rounds to get there.
          const costs = [];
          for (const round of range(4)) {
            const began = performance.now();
            const [usual, cost] = await requestsDuring(t, redis, [idle, channel], async () => {
              for (const number of range(PUBLISHES).map((at) => round * PUBLISHES + at)) {
                await channel.publish(number, optionsOf(number));
                await untilAttempts(starts, number + 1);
              }
            });
            // Each consumer of a channel in use looks at it twice a second, however slow the machine is.
            const looks = (count * (performance.now() - began)) / 500;
            costs.push((cost - Math.max(usual, looks)) / PUBLISHES);
          }
          return Math.min(...costs);
        }
        const [one, many] = await Promise.all([costBeside(1), costBeside(2 * CONSUMERS)]);
        assert.ok(many <= 2 * one + 3, `${many} requests for each publish, and ${one} beside one consumer`);
      });
    }
  },
);
