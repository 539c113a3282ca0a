// `missed` and `overlap`, and all that may happen to a run without stopping its schedule.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile, ONE_SERVER } from '../support/channel.mjs';
import { fail, untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { queueError } from '../support/queue.mjs';
import {
  listed,
  moveNextTime,
  recordPeer,
  recordRuns,
  steps,
  timeOf,
  timesOf,
  untilListed,
  untilPast,
  untilServed,
} from '../support/schedules.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, gate, until } from '../support/wait.mjs';

const open = await channelsForFile();

const untilWarned = (queue, pattern) =>
  until(() => logged(queue.logs, 'warn', pattern).length > 0, `a warning ${pattern}`);
const untilSkipped = (channel, count) => untilListed(channel, 'often', ({ skipped }) => skipped >= count);

/** Each begins a time in which nothing is published, and returns what ends it. */
const BREAKS = {
  async 'no subscriber'({ channel }, subscribe) {
    return () => subscribe(channel);
  },
  async 'a pause'({ channel }, subscribe) {
    await channel.pause();
    subscribe(channel);
    await untilServed(channel);
    return () => channel.resume();
  },
  async 'a pause that the next subscriber has not seen'({ channel, call }, subscribe) {
    await channel.pause();
    const now = await timeOf(call);
    await recordPeer(call, channel, { since: now - HOUR, seen: now + HOUR });
    return async () => {
      await channel.resume();
      subscribe(channel);
    };
  },
};

describe('skipped times:', { concurrency: true }, () => {
  describe('missed', () => {
    for (const [name, begin] of Object.entries(BREAKS)) {
      for (const missed of [undefined, 'skip']) {
        it(`after ${name} runs ${missed ? 'none with skip' : 'one by default'}, and goes on`, async (t) => {
          const stage = await open(t);
          const { queue, channel, call } = stage;
          let runs;
          const end = await begin(stage, () => (runs = recordRuns([channel])));
          await channel.schedule('often', { every: 200, missed, overlap: 'allow', message: 1 });
          const { nextAt: first } = await listed(channel, 'often');
          await untilPast(call, first + 600);
          assert.equal((await channel.stats()).waiting, 0);
          const before = await timeOf(call);
          await end();
          await untilAttempts(runs, 3);

          const [times, { skipped }] = [timesOf(runs), await listed(channel, 'often')];
          assert.deepEqual(times, steps(first + 200 * skipped, 200, times.length));
          assert.ok(times[missed ? 0 : 1] >= before, `${times} from ${before}`);
          await untilWarned(queue, new RegExp(`schedule often skipped ${skipped} runs`));
        });

        it(`after ${name} that outlasts endAt runs ${missed ? 'none' : 'the last'}`, async (t) => {
          const stage = await open(t);
          const { channel, call } = stage;
          let runs;
          const end = await begin(stage, () => (runs = recordRuns([channel])));
          const first = (await timeOf(call)) - 400;
          await channel.schedule('often', {
            every: 100,
            endAt: first + 250,
            missed,
            overlap: 'allow',
            message: 1,
          });
          await moveNextTime(call, channel, 'often', first);
          await end();
          const { skipped } = await untilListed(channel, 'often', ({ nextAt }) => nextAt === null);
          await channel.settled();
          assert.deepEqual([timesOf(runs), skipped], missed ? [[], 3] : [[first + 200], 2]);
        });
      }
    }

    /** With times 110, 80, 50 and 20 s ago, and a peer whose last sign of life is `silence` ago. */
    async function agesOfRuns(t, silence) {
      const { channel, call } = await open(t);
      await channel.schedule('often', { every: 30_000, missed: 'skip', overlap: 'allow', message: 1 });
      const now = await timeOf(call);
      await moveNextTime(call, channel, 'often', now - 110_000);
      await recordPeer(call, channel, { since: now - HOUR, seen: now - silence });
      const runs = recordRuns([channel]);
      await untilListed(channel, 'often', ({ nextAt }) => nextAt > now);
      await channel.settled();
      return timesOf(runs).map((time) => now - time);
    }

    it('is not a time that a live peer is behind with, unless by over a minute', async (t) => {
      assert.deepEqual(await agesOfRuns(t, -HOUR), [50_000, 20_000]);
    });

    it('is a time after the only subscriber crashed, though its lease has not run out', async (t) => {
      assert.deepEqual(await agesOfRuns(t, 10_000), []);
    });
  });

  describe('overlap', () => {
    it('allow starts each run beside the last', async (t) => {
      const { channel } = await open(t);
      const runs = recordRuns([channel], () => gate().opened);
      await untilServed(channel);
      await channel.schedule('often', { every: 100, overlap: 'allow', message: 1 });
      await untilAttempts(runs, 4);
      assert.deepEqual(timesOf(runs), steps(runs[0].scheduledAt, 100, runs.length));
      assert.equal((await listed(channel, 'often')).skipped, 0);
    });

    for (const options of [{}, { group: 'a' }]) {
      it(`skips by default while the last run is running, with ${JSON.stringify(options)}`, async (t) => {
        const { queue, channel } = await open(t);
        const held = gate();
        const runs = recordRuns([channel], () => held.opened);
        await untilServed(channel);
        await channel.schedule('often', { every: 100, message: 1, options });
        await untilAttempts(runs, 1);
        await untilSkipped(channel, 3);
        const { waiting, active } = await channel.stats();
        assert.deepEqual({ waiting, active }, { waiting: 0, active: 1 });
        await untilWarned(
          queue,
          new RegExp(`often skipped its run for ${runs[0].scheduledAt + 100}: .*not ended`),
        );
        held.open();
        await untilAttempts(runs, 2);
        assert.ok(runs[1].scheduledAt >= runs[0].scheduledAt + 400);
      });
    }

    it('skips while the last run waits', async (t) => {
      const { channel } = await open(t);
      channel.subscribe({ idle: () => false, process() {} });
      await untilServed(channel);
      await channel.schedule('often', { every: 100, message: 1 });
      await untilSkipped(channel, 3);
      const { waiting, active } = await channel.stats();
      assert.equal(waiting + active, 1);
    });

    it('logs a skip whose reply is lost, once', ONE_SERVER, async (t) => {
      const { connect, proxy: startProxy } = await open(t);
      const proxy = await startProxy();
      const { queue, channel } = await connect({ url: proxy.url });
      const runs = recordRuns([channel], () => gate().opened);
      await untilServed(channel);
      const lost = proxy.loseReply({ reply: /\xa7overlap/ });
      await channel.schedule('often', { every: 200, message: 1 });
      await Promise.all([lost, untilAttempts(runs, 1)]);
      await untilWarned(queue, new RegExp(`skipped its run for ${runs[0].scheduledAt + 400}`));
      assert.equal(logged(queue.logs, 'warn', new RegExp(`for ${runs[0].scheduledAt + 200}`)).length, 1);
    });
  });

  describe('a schedule goes on after a run that', () => {
    it('fails, and is purged', async (t) => {
      const { channel } = await open(t);
      const runs = recordRuns([channel], fail);
      await channel.schedule('often', { every: 100, message: 1 });
      await untilAttempts(runs, 3);
      assert.ok((await channel.purge({ all: true })) >= 2);
      await untilAttempts(runs, runs.length + 2);
      assert.equal(new Set(timesOf(runs)).size, runs.length);
    });

    it('is cancelled while it runs', async (t) => {
      const { channel } = await open(t);
      const runs = recordRuns([channel], async (message, { signal }) => {
        throw await aborted(signal);
      });
      await channel.schedule('often', { every: 100, message: 1 });
      await untilAttempts(runs, 1);
      assert.equal(await channel.cancel(runs[0].messageId), 'signalled');
      await untilAttempts(runs, 2);
      assert.ok(runs[1].scheduledAt > runs[0].scheduledAt);
    });

    for (const [name, remove] of Object.entries({
      cancelled: (channel, id) => channel.cancel(id),
      cleared: (channel) => channel.clear(),
    })) {
      it(`is ${name} in its backoff, during which times are skipped`, async (t) => {
        const { channel } = await open(t, { maxRetries: 1, backoff: { type: 'fixed', delay: HOUR } });
        const runs = recordRuns([channel], fail);
        await channel.schedule('often', { every: 100, message: 1 });
        await until(async () => (await channel.stats()).delayed === 1, 'the backoff');
        await untilSkipped(channel, (await listed(channel, 'often')).skipped + 2);
        assert.equal(runs.length, 1);
        await remove(channel, runs[0].messageId);
        await untilAttempts(runs, 2);
        assert.ok(runs[1].scheduledAt > runs[0].scheduledAt);
      });
    }

    for (const [name, settings, options] of [
      ['channel', { maxLen: 1 }, {}],
      ['group', { groups: { maxLen: 1 } }, { group: 'a' }],
    ]) {
      it(`meets a full ${name}, and evicts nothing`, async (t) => {
        const { queue, channel } = await open(t);
        await channel.configure({ ...settings, overflow: 'dead-letter' });
        await channel.publish('first', options);
        const starts = [];
        let isIdle = false;
        channel.subscribe({ idle: () => isIdle, process: (message) => void starts.push(message) });
        await channel.schedule('often', { every: 100, overlap: 'allow', message: 'run', options });
        await untilWarned(queue, /often skipped its run .*maxLen/);
        await assert.rejects(channel.runSchedule('often'), queueError('QUEUE_FULL', 'often'));
        assert.equal((await untilSkipped(channel, 2)).lastAt, null);
        isIdle = true;
        await untilAttempts(starts, 2);
        assert.deepEqual(starts.slice(0, 2), ['first', 'run']);
      });
    }
  });
});
