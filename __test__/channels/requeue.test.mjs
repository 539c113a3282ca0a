// A message that is taken from a hung handler goes to another instance, if one is live.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile } from '../support/channel.mjs';
import { fail } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const open = await channelsForFile();

/** It fails in the end, since even a late success would end the message. */
const hang = (signal) => aborted(signal).then(fail);

/** Gives `join(instance, concurrency, process)`, which subscribes one more, and the starts of them all. */
async function openFleet(t) {
  const { channel, connect } = await open(t);
  const starts = [];
  async function join(instance, concurrency, process) {
    const member = await connect({ instanceId: instance, lease: 3000 });
    member.channel.subscribe({
      concurrency,
      process(message, { signal }) {
        const isFirst = !starts.some((start) => start.message === message);
        starts.push({ instance, message });
        return isFirst && message.startsWith('hangs') ? hang(signal) : process?.(message);
      },
    });
    return member.queue;
  }
  const instancesOf = (message) =>
    starts.filter((start) => start.message === message).map(({ instance }) => instance);
  async function untilRun(message, count = 1) {
    await until(() => instancesOf(message).length >= count, `${count} starts of "${message}"`);
    return instancesOf(message);
  }
  return { channel, join, instancesOf, untilRun };
}

describe('requeue', { concurrency: true }, () => {
  for (const [kind, options] of Object.entries({
    plain: {},
    grouped: { group: 'a' },
    prioritised: { priority: 3 },
  })) {
    it(`gives a ${kind} message to the other instance every time`, async (t) => {
      const { channel, join, untilRun } = await openFleet(t);
      await Promise.all(['one', 'other'].map((instance) => join(instance, 10)));
      await until(async () => (await channel.stats()).consumers.length === 2, 'both instances');
      for (const round of range(8)) {
        const { id } = await channel.publish(`hangs ${round}`, options);
        await untilRun(`hangs ${round}`);
        // Redis serves the reader that has waited longest, so vary which one that is.
        if (round % 2) {
          await channel.publish(`quick ${round}`);
          await untilRun(`quick ${round}`);
        }
        assert.equal(await channel.requeue([id]), 1);
        const [before, after] = await untilRun(`hangs ${round}`, 2);
        assert.notEqual(after, before, `in round ${round}`);
      }
    });

    /** 'holder' has had its message taken, and has since run another. 'other' has no free slot. */
    async function requeueBesideBusy(t) {
      const fleet = await openFleet(t);
      const { channel, join, untilRun, instancesOf } = fleet;
      const busy = gate();
      const other = await join('other', 1, () => busy.opened);
      await channel.publish('long');
      await untilRun('long');
      await join('holder', 5);
      const { id } = await channel.publish('hangs', options);
      await untilRun('hangs');
      assert.equal(await channel.requeue([id]), 1);
      await channel.publish('later', { delay: 1200 });
      assert.deepEqual(await untilRun('later'), ['holder']);
      assert.deepEqual(instancesOf('hangs'), ['holder']);
      return { ...fleet, busy, other };
    }

    it(`keeps a ${kind} message for an instance that is busy, while the old holder works on`, async (t) => {
      const { busy, untilRun } = await requeueBesideBusy(t);
      busy.open();
      assert.deepEqual(await untilRun('hangs', 2), ['holder', 'other']);
    });

    it(`gives a ${kind} message back to the old holder when the other instance leaves`, async (t) => {
      const { busy, other, untilRun } = await requeueBesideBusy(t);
      await Promise.all([other.close(), busy.open()]);
      assert.equal((await untilRun('hangs', 2)).length, 2);
    });

    it(`runs a ${kind} message again on an instance that is alone`, async (t) => {
      const { channel, join, untilRun } = await openFleet(t);
      await join('alone', 1);
      const { id } = await channel.publish('hangs', options);
      await untilRun('hangs');
      assert.equal(await channel.requeue([id]), 1);
      assert.deepEqual(await untilRun('hangs', 2), ['alone', 'alone']);
    });
  }
});
