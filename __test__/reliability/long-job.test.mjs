import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record, untilAttempts } from '../support/handlers.mjs';
import { names } from '../support/lists.mjs';
import {
  CHANNEL,
  LEASE,
  leasesPass,
  renewed,
  scenario,
  STEADY_LEASE,
  takeOverPasses,
} from '../support/scenario.mjs';

/** A worker that runs one message, and a rival with free slots. */
async function contested(stage, workerOptions, publishOptions) {
  await stage.publish(['long'], publishOptions);
  const holder = await stage.worker({ act: 'hold', ...workerOptions });
  await holder.started(1);
  return { holder, stolen: record(await stage.queue(), CHANNEL, { concurrency: 5 }) };
}

async function assertRanOnce(stage, { holder, stolen }) {
  await stage.emptied();
  assert.equal(stolen.length, 0);
  assert.deepEqual(holder.startedNames, ['long']);
  assert.equal((await stage.operator.stats(CHANNEL)).dead, 0);
}

describe('a long job', { concurrency: true }, () => {
  it('runs once when it awaits past its timeout, its maxStall and its lease', async (t) => {
    const stage = await scenario(t);
    const contest = await contested(
      stage,
      { concurrency: 5, maxStall: LEASE },
      { timeout: 50, maxRetries: 1 },
    );

    assert.equal((await contest.holder.saw('abort')).reason, 'TimeoutError');
    await takeOverPasses(2 * LEASE);
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('runs once when it blocks the event loop past its lease', async (t) => {
    const stage = await scenario(t);
    const contest = await contested(stage, { act: 'block', concurrency: 5 });

    await takeOverPasses();
    contest.holder.unblock();

    await assertRanOnce(stage, contest);
  });

  const stops = { unsubscribe: [CHANNEL], close: [] };
  for (const [method, args] of Object.entries(stops)) {
    it(`keeps its lease after ${method}`, async (t) => {
      const stage = await scenario(t);
      const contest = await contested(stage);

      const stopped = contest.holder.call(method, ...args);
      await takeOverPasses();
      await contest.holder.finish('long');
      await stopped;

      await assertRanOnce(stage, contest);
    });
  }

  it('keeps its lease when its connections go silent and new ones work', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const contest = await contested(stage, { url: link.url, lease: STEADY_LEASE });
    await renewed(stage);

    link.stallOpenLinks();
    await takeOverPasses(STEADY_LEASE);
    link.restore();
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('keeps its lease when its connections are cut again and again', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const contest = await contested(stage, { url: link.url, lease: STEADY_LEASE });

    for (let cuts = 0; cuts < 7; cuts++) {
      link.cut();
      await leasesPass(0.5);
    }
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('keeps its lease among many messages on a slow link', async (t) => {
    // One after the other, the twelve commands that renew these would take longer than a take-over.
    const [total, lease] = [3000, 3 * LEASE];
    const { publish, worker, queue, proxy, held } = await scenario(t);
    const link = await proxy();
    await publish(names(total));
    const holder = await worker({ url: link.url, act: 'hold', concurrency: 0, lease });
    await holder.started(total);
    link.delay(400);
    const stolen = record(await queue(), CHANNEL);

    await leasesPass(2, lease);

    assert.equal(stolen.length, 0);
    assert.equal((await held()).filter(({ deliveries }) => deliveries === 1).length, total);
  });

  it('keeps its lease while its claim is slow to arrive', async (t) => {
    const { publish, abandon, queue, proxy, emptied } = await scenario(t);
    const link = await proxy();
    await publish(['slow-job']);
    await abandon('gone', 1);
    // Its foreignLease keeps it from the entry until the other has claimed that.
    const stolen = record(await queue(), CHANNEL);
    const begun = link.stallWithin(/slow-job/);
    const attempts = record(await queue({ url: link.url, foreignLease: LEASE }), CHANNEL);
    await begun;

    await takeOverPasses(STEADY_LEASE);
    link.restore();

    await emptied();
    assert.deepEqual([attempts.length, stolen.length], [1, 0]);
  });

  it('is given up once it has blocked the event loop for maxStall, and the worker goes on after', async (t) => {
    const stage = await scenario(t);
    await stage.publish([{ name: 'stuck', act: 'block' }]);
    const holder = await stage.worker({ maxStall: LEASE });
    await holder.started(1);
    const rival = await stage.queue();
    const taken = record(rival, CHANNEL);

    await untilAttempts(taken, 1);
    assert.equal(taken[0].context.deliveries, 2);

    await rival.close();
    holder.unblock();
    await stage.publish([{ name: 'long', act: 'hold' }]);
    await holder.saw('start', 'long');
    const stolen = record(await stage.queue(), CHANNEL);
    await takeOverPasses();
    assert.equal(stolen.length, 0, 'renewal did not resume');
  });
});
