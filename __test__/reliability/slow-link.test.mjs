// A connection is given up after 6 s of silence. All tests that must wait for that stand here, side by side.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { assertOneOutageLogged, outageBegins, outagesBegun } from '../support/logs.mjs';
import { monitorLines } from '../support/monitor.mjs';
import { publishAll } from '../support/queue.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { CHANNEL, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';
import { assertOutlived, working } from './sickness.mjs';

/** Its transfer takes longer than twice that silence. */
const LARGE = 'x'.repeat(1_250_000);

async function behindSlowLink(t, rates) {
  const stage = await scenario(t);
  const link = await stage.proxy();
  link.throttle(rates);
  return { stage, link, queue: await stage.queue({ url: link.url, lease: 10_000 }) };
}

async function assertNothingWasCut(queue) {
  assert.deepEqual([outagesBegun(queue.logs), (await queue.health()).reconnects], [[], 0]);
}

const SILENCES = {
  'a frozen server'({ redis }) {
    process.kill(redis.pid, 'SIGSTOP');
    return () => process.kill(redis.pid, 'SIGCONT');
  },
  'a link that passes nothing'(_, link) {
    link.stall();
    return () => link.restore();
  },
  'a link that passes no reply'(_, link) {
    link.swallowReplies();
    return () => link.restore();
  },
};

describe('a slow or silent link:', { concurrency: true }, () => {
  describe('a transfer that is moving is not cut:', () => {
    it('a large publish', async (t) => {
      const { stage, queue } = await behindSlowLink(t, { requests: 100_000 });

      await queue.publish(CHANNEL, LARGE);

      assert.equal(await stage.length(), 1);
      await assertNothingWasCut(queue);
    });

    it('a large publish, when another connection goes silent', async (t) => {
      const { stage, link, queue } = await behindSlowLink(t, { requests: 100_000 });
      link.stallOpenLinks();

      await Promise.all([queue.publish(CHANNEL, LARGE), assert.rejects(queue.stats(CHANNEL), /no answer/)]);

      assert.deepEqual([await stage.length(), outagesBegun(queue.logs)], [1, []]);
    });

    for (const [bytesPerSecond, message] of [
      [100_000, LARGE],
      [2000, LARGE.slice(0, 25_000)],
    ]) {
      it(`a read at ${bytesPerSecond} bytes a second`, async (t) => {
        const { stage, link, queue } = await behindSlowLink(t, {});
        const attempts = record(queue, CHANNEL);
        await until(() => blockedReaders(stage.redis.client), 'a read blocks');
        link.throttle({ replies: bytesPerSecond });

        await stage.operator.publish(CHANNEL, message);
        await until(() => attempts.length > 0, 'the message', { timeout: 40_000 });
        link.restore();

        await stage.emptied();
        assert.ok(attempts.length === 1 && attempts[0].message === message);
        await assertNothingWasCut(queue);
      });
    }
  });

  describe('connected but not answered:', () => {
    for (const [silence, begin] of Object.entries(SILENCES)) {
      it(`${silence} is noticed, logged once and outlived`, (t) => assertOutlived(t, begin));
    }

    it('a silent link is noticed by an adapter that only waits for messages', async (t) => {
      const { stage, link, queue, attempts } = await working(t);

      link.stall();
      await outageBegins(queue);
      link.restore();

      await stage.publish(['after']);
      await untilAttempts(attempts, 2);
      await assertOneOutageLogged(queue);
    });

    it('connections that a router forgot are replaced, and what was read into them comes back', async (t) => {
      const { stage, link, attempts } = await working(t);

      link.stallOpenLinks();
      await stage.publish(['into the void', 'after']);

      await stage.emptied();
      assertSameMembers(namesOf(attempts), ['before', 'into the void', 'after']);
    });

    it('a slow link is no outage, and repeats nothing', async (t) => {
      const stage = await scenario(t);
      const link = await stage.proxy();
      link.delay(400);
      const queue = await stage.queue({ url: link.url, lease: 10_000 });
      const attempts = record(queue, CHANNEL, { concurrency: 20 });

      await publishAll(
        queue,
        CHANNEL,
        names(20).map((name) => ({ name })),
      );

      await stage.emptied();
      assert.deepEqual([namesOf(attempts), outagesBegun(queue.logs)], [names(20), []]);
    });

    it('a publish is stored once when its first copy reaches Redis after the second, and after later ones', async (t) => {
      const { stage, link, queue } = await behindSlowLink(t, {});
      await queue.publish(CHANNEL, 'first');
      link.stallOpenLinks();
      await queue.publish(CHANNEL, 'held up');
      await publishAll(queue, CHANNEL, ['later']);
      const commands = await monitorLines(t, stage.redis.url);

      link.restore();

      await until(() => commands.some((line) => line.includes('held up')), 'the first copy has arrived');
      assert.equal(await stage.length(), 3);
    });
  });
});
