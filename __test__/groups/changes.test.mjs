// A channel changes how it hands messages out, while three instances work on it.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { callFor, serverForFile } from '../support/channel.mjs';
import { recordStarts } from '../support/handlers.mjs';
import { untilPlain } from '../support/leftovers.mjs';
import { range } from '../support/lists.mjs';
import { openChannels } from '../support/queue.mjs';
import { keyOf } from '../support/redis.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const redis = await serverForFile();

const GROUPS = 7;
const BATCH = 20;
const BATCH_INTERVAL_MS = 50;
const MOST_UNDONE = 60;
const grouped = (number) => ({ group: `g${number % GROUPS}` });
const mixed = (number) => [{}, grouped(number), grouped(number), { priority: (number % 3) - 1 }][number % 4];

/** Keeps a backlog of messages with the options of `rulesOf`, of which every tenth fails once. */
async function startLoad(t, rulesOf) {
  // A message that is stranded in a consumer must not be rescued by the end of its lease.
  const channels = await openChannels(t, redis, 3, { lease: HOUR });
  const [channel] = channels;
  const [published, done, running, overlaps] = [[], [], new Set(), []];
  recordStarts(channels, {
    concurrency: 4,
    async process(number, { group, retried }) {
      if (group && running.has(group)) overlaps.push(number);
      running.add(group);
      await sleep(1);
      running.delete(group);
      if (number % 10 === 1 && retried === 0) throw new Error('not yet');
      done.push(number);
    },
  });

  const load = { channel, rulesOf, overlaps, isOn: true };
  t.after(() => (load.isOn = false));
  const progress = () => `${done.length} of ${published.length} are done`;
  async function publish() {
    while (load.isOn) {
      const publishes = range(BATCH).map(() => {
        const [number, rules] = [published.length, load.rulesOf(published.length)];
        published.push(rules);
        const backoff = { type: 'fixed', delay: number % 20 === 1 ? 0 : 3 };
        return channel.publish(number, { maxRetries: 1, backoff, ...rules });
      });
      await Promise.all([...publishes, sleep(BATCH_INTERVAL_MS)]);
      await until(() => !load.isOn || published.length - done.length < MOST_UNDONE, progress);
    }
  }
  const publishing = publish();
  const ofGroup = (numbers, group) => numbers.filter((number) => published[number].group === group);

  return Object.assign(load, {
    async untilMoreDone(count) {
      const target = done.length + count;
      await until(() => done.length >= target, progress);
    },
    async assertEachRanOnce() {
      load.isOn = false;
      await publishing;
      // `settled` does not wait for a plain retry that is not due yet.
      await until(() => done.length >= published.length, progress);
      await channel.settled({ timeout: 20_000 });
      assert.deepEqual(
        done.toSorted((a, b) => a - b),
        range(published.length),
      );
    },
    assertOrder() {
      for (const { group } of range(GROUPS).map(grouped)) {
        assert.deepEqual(ofGroup(done, group), ofGroup(range(published.length), group));
      }
      assert.deepEqual(overlaps, []);
    },
  });
}

const NO_SETTINGS = { concurrency: null, rate: null, groups: null };
const FAST = { max: 2000, per: 1000, burst: 5 };

describe('under load, nothing is lost, repeated or stranded', { concurrency: true }, () => {
  for (const [kind, rulesOf] of Object.entries({ mixed, plain: () => ({}) })) {
    it(`when the limits of ${kind} messages change`, async (t) => {
      const load = await startLoad(t, rulesOf);
      const changes = [
        [{ concurrency: 1 }],
        [{ concurrency: 9, rate: FAST }],
        [{ concurrency: null }],
        [{ rate: null, groups: { rate: FAST } }],
        [{ rate: { max: 1, per: HOUR } }, { group: 'g1' }],
        [{ rate: null }, { group: 'g1' }],
        [NO_SETTINGS],
      ];
      for (const change of changes) {
        await load.channel.configure(...change);
        await load.untilMoreDone(40);
      }
      await load.assertEachRanOnce();
      load.assertOrder();
      await untilPlain(redis, load.channel);
    });
  }

  it('when the concurrency of groups goes up and down', async (t) => {
    const load = await startLoad(t, grouped);
    for (const concurrency of [3, 1, 2, null, 5, 1]) {
      await load.channel.configure({ groups: { concurrency } });
      await load.channel.configure({ concurrency: concurrency === 1 ? 4 : null }, { group: 'g1' });
      await load.untilMoreDone(MOST_UNDONE);
    }
    await load.assertEachRanOnce();
    await untilPlain(redis, load.channel);
  });

  it('when a channel starts and stops using groups', async (t) => {
    const load = await startLoad(t, () => ({}));
    for (const rulesOf of [grouped, mixed, () => ({})]) {
      await load.untilMoreDone(MOST_UNDONE + BATCH);
      load.rulesOf = rulesOf;
    }
    // The load goes on, and its plain retries have records.
    const ofGroups = ['lines', 'waiting', 'ready', 'resting', 'rates', 'active', 'turns', 'bell'];
    const keys = ofGroups.map((end) => keyOf(load.channel.name, `queue-${end}`));
    await until(async () => (await callFor(redis, load.channel, 'EXISTS', ...keys)) === 0, 'a plain channel');
    load.rulesOf = mixed;
    await load.untilMoreDone(MOST_UNDONE + BATCH);
    await load.assertEachRanOnce();
    load.assertOrder();
  });
});
