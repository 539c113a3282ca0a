// `clear` and `cancel` agree: what a consumer has read ahead has not started, and never will.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { recordStarts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const open = await channelsForFile();
const COUNT = 800;
const STOP_EVERY = 150;

/** Runs part of a backlog at full speed, so that the consumer reads ahead, and leaves one handler running. */
async function stopMidway(t, optionsOf, mustReadAhead) {
  const { channel, connect, proxy } = await open(t);
  const published = await Promise.all(range(COUNT).map((at) => channel.publish(at, optionsOf(at))));
  let [stop, isOver] = [undefined, false];
  const started = recordStarts(channel, {
    process: (number, { signal }) => {
      if (isOver || started.length % STOP_EVERY !== 0) return;
      stop = { ...gate(), signal, id: published[number].id };
      return stop.opened;
    },
  });
  // On a busy machine, a consumer may at some moment have nothing read ahead.
  for (;;) {
    await until(() => stop, 'a handler that waits, with messages read ahead behind it');
    const { active } = await until(async () => {
      const stats = await channel.stats();
      return stats.waiting + stats.active === COUNT - started.length + 1 && stats;
    }, 'the acknowledgements');
    if (active > 1 || !mustReadAhead) break;
    stop.open();
    stop = undefined;
  }
  isOver = true;

  /** Lets the handler end, and gives the messages that start from then on. */
  async function finish() {
    const before = started.length;
    stop.open();
    await channel.settled({ timeout: 20_000 });
    return started.slice(before);
  }
  const unstarted = range(COUNT).filter((number) => !started.includes(number));
  return { channel, connect, proxy, published, unstarted, running: stop, finish };
}

describe('clear', { concurrency: true }, () => {
  for (const [kind, optionsOf, mustReadAhead] of [
    ['plain messages', () => ({}), true],
    ['messages with ids and keep', (at) => ({ id: `job ${at}`, keep: HOUR }), true],
    ['prioritised messages', (at) => ({ priority: 1 + (at % 3) })],
    ['messages of one group', () => ({ group: 'a' })],
    ['messages of many groups', (at) => ({ group: `group ${at % 100}` })],
  ]) {
    it(`deletes and counts the ${kind} that have not started, and leaves the one that runs`, async (t) => {
      const { connect, published, unstarted, running, finish } = await stopMidway(
        t,
        optionsOf,
        mustReadAhead,
      );
      const { channel: operator } = await connect();
      assert.equal(await operator.clear(), unstarted.length);
      const { waiting, active } = await operator.stats();
      assert.deepEqual({ waiting, active }, { waiting: 0, active: 1 });
      assert.equal(await operator.status(published[unstarted[0]].id), null);
      assert.equal((await operator.status(running.id)).state, 'active');
      assert.equal(running.signal.aborted, false);
      assert.deepEqual(await finish(), []);
    });
  }

  it("by the consumer's own adapter frees the ids that it had read ahead", async (t) => {
    const optionsOf = (at) => ({ id: `job ${at}`, keep: HOUR });
    const { channel, unstarted, running, finish } = await stopMidway(t, optionsOf, true);
    await channel.clear();
    assert.equal((await channel.publish('again', optionsOf(unstarted[0]))).duplicate, false);
    assert.deepEqual(await finish(), ['again']);
    await untilStatus(channel, running.id, { state: 'done' });
  });

  it('deletes the turns that a stalled consumer hands back meanwhile', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t);
    const link = await proxy();
    const { channel: operator } = await connect({ url: link.url });
    await Promise.all(range(COUNT).map((at) => channel.publish(at, { group: `group ${at % 100}` })));
    const held = gate();
    const started = recordStarts(channel, { process: () => started.length === COUNT / 2 && held.opened });
    await until(() => started.length === COUNT / 2, 'a handler that waits', { interval: 1 });
    // It has deleted the waiting messages, and asks who holds the others.
    const stalled = link.stallAfter(/brief/);
    const cleared = operator.clear();
    await stalled;
    await until(async () => (await channel.stats()).active === 1, 'the turns are handed back');
    link.restore();
    assert.equal(await cleared, COUNT / 2);
    held.open();
    await channel.settled({ timeout: 20_000 });
    assert.equal(started.length, COUNT / 2);
  });

  it('deletes the plain messages that a stalled consumer hands back meanwhile', ONE_SERVER, async (t) => {
    const { channel, connect, proxy, unstarted, finish } = await stopMidway(t, () => ({}), true);
    const link = await proxy();
    const { channel: operator } = await connect({ url: link.url });
    const stalled = link.stallAfter(/brief/);
    const cleared = operator.clear();
    await stalled;
    // A peer, for which they are handed back, and which takes none.
    recordStarts((await connect()).channel, { idle: () => false });
    await until(async () => (await channel.stats()).active === 1, 'the messages are handed back');
    link.restore();
    assert.equal(await cleared, unstarted.length);
    assert.deepEqual(await finish(), []);
  });

  it('deletes the delayed messages that leave their place meanwhile', ONE_SERVER, async (t) => {
    const { channel, connect, proxy } = await open(t);
    const link = await proxy();
    const { channel: operator } = await connect({ url: link.url });
    await Promise.all(range(10).map((at) => channel.publish(at, { delay: HOUR })));
    const stalled = link.stallAfter(/state.waiting.*limit|limit.*state.waiting/s);
    const cleared = operator.clear();
    await stalled;
    assert.equal(await channel.runDelayed({ all: true }), 10);
    const later = await channel.publish('later');
    link.restore();
    assert.equal(await cleared, 10);
    assert.deepEqual(
      (await channel.waiting()).map(({ id }) => id),
      [later.id],
    );
  });

  it('does not count what cancel has removed from the messages read ahead', async (t) => {
    const { channel, published, unstarted, finish } = await stopMidway(t, () => ({}), true);
    assert.equal(await channel.cancel(published[unstarted[0]].id), 'removed');
    assert.equal(await channel.clear(), unstarted.length - 1);
    assert.deepEqual(await finish(), []);
  });
});
