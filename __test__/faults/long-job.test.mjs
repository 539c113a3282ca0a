import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { record } from '../support/queue.mjs';
import { CHANNEL, LEASE, attempted, leasesPass, names, scenario } from './scenario.mjs';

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
  it('runs once when it awaits past its timeout, its maxStall and three leases', async (t) => {
    const stage = await scenario(t);
    const contest = await contested(
      stage,
      { concurrency: 5, maxStall: LEASE },
      { timeout: 50, maxRetries: 1 },
    );

    assert.equal((await contest.holder.saw('abort')).reason, 'TimeoutError');
    await leasesPass(3.5);
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('runs once when it blocks the event loop for three leases', async (t) => {
    const stage = await scenario(t);
    const contest = await contested(stage, { act: 'block', concurrency: 5 });

    await leasesPass(3);
    contest.holder.unblock();

    await assertRanOnce(stage, contest);
  });

  const stops = { unsubscribe: [CHANNEL], drain: [], close: [] };
  for (const [method, args] of Object.entries(stops)) {
    it(`keeps its lease after ${method}`, async (t) => {
      const stage = await scenario(t);
      const contest = await contested(stage);

      const stopped = contest.holder.call(method, ...args);
      await leasesPass(3);
      await contest.holder.finish('long');
      await stopped;

      await assertRanOnce(stage, contest);
    });
  }

  it('keeps its lease when its connections go silent and new ones work', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const contest = await contested(stage, { url: link.url, lease: 2 * LEASE });
    await leasesPass(1);

    link.stallOpenLinks();
    await leasesPass(2, 2 * LEASE);
    link.restore();
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('keeps its lease when its connections are cut again and again', async (t) => {
    const stage = await scenario(t);
    const link = await stage.proxy();
    const contest = await contested(stage, { url: link.url });

    for (let cuts = 0; cuts < 6; cuts++) {
      link.cut();
      await leasesPass(0.5);
    }
    await contest.holder.finish('long');

    await assertRanOnce(stage, contest);
  });

  it('keeps its lease among more messages than one command can name', async (t) => {
    const total = 9000;
    const { publish, worker, queue, held } = await scenario(t);
    await publish(names(total));
    const holder = await worker({ act: 'hold', concurrency: 0, lease: 2 * LEASE, instanceId: 'holder' });
    await holder.started(total);
    const stolen = record(await queue(), CHANNEL);

    await leasesPass(2, 2 * LEASE);

    assert.equal(stolen.length, 0);
    const kept = (await held()).filter(
      ({ consumer, deliveries }) => consumer === 'holder' && deliveries === 1,
    );
    assert.equal(kept.length, total);
  });

  it('keeps its lease among many messages on a slow link', async (t) => {
    const total = 9000;
    const { publish, worker, queue, proxy } = await scenario(t);
    const link = await proxy();
    await publish(names(total));
    const holder = await worker({ url: link.url, act: 'hold', concurrency: 0, lease: 3 * LEASE });
    await holder.started(total);
    link.delay(200);
    const stolen = record(await queue(), CHANNEL);

    await leasesPass(3, 3 * LEASE);

    assert.equal(stolen.length, 0);
  });

  it('keeps its lease while its claim is slow to arrive', async (t) => {
    const { publish, abandon, queue, proxy, emptied } = await scenario(t);
    const link = await proxy();
    await publish(['slow-job']);
    await abandon('gone', 1);
    const begun = link.stallWithin(/slow-job/);
    const attempts = record(await queue({ url: link.url, lease: 2 * LEASE, foreignLease: LEASE }), CHANNEL);
    await begun;
    const stolen = record(await queue(), CHANNEL);

    await leasesPass(2, 2 * LEASE);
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

    await attempted(taken, 1);
    assert.equal(taken[0].context.deliveries, 2);

    await rival.close();
    holder.unblock();
    await stage.publish([{ name: 'long', act: 'hold' }]);
    await holder.saw('start', 'long');
    const stolen = record(await stage.queue(), CHANNEL);
    await leasesPass(2);
    assert.equal(stolen.length, 0, 'renewal did not resume');
  });
});
