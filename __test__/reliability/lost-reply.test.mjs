import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, namesOf, never, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names, range } from '../support/lists.mjs';
import { blockedReaders, streamEntries } from '../support/redis.mjs';
import { CHANNEL, DURABLE, ENDLESS_LEASE, scenario } from '../support/scenario.mjs';
import { gate, until } from '../support/wait.mjs';

// An error such as NOSCRIPT means that the command did not run, which is not the case under test.
const NOT_AN_ERROR = /^[^-]/;
const loseAnswerTo = (link, text) => link.loseReply({ request: new RegExp(text), reply: NOT_AN_ERROR });

async function behindProxy(t, options, serverOptions) {
  const stage = await scenario(t, serverOptions);
  const link = await stage.proxy();
  return { stage, link, queue: await stage.queue({ url: link.url, ...options }) };
}

async function counts({ operator }) {
  const { waiting, active, delayed, dead } = await operator.stats(CHANNEL);
  return { waiting, active, delayed, dead };
}
const NONE = { waiting: 0, active: 0, delayed: 0, dead: 0 };

// The timeout ends a test whose reply never comes to be lost.
describe('lost replies:', { concurrency: true, timeout: 90_000 }, () => {
  describe('a publish whose reply is lost', () => {
    it('is stored once, in order, and each call gets the id of its entry', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      const lost = loseAnswerTo(link, 'job-300');

      const results = await Promise.all(names(600).map((name) => queue.enqueue(CHANNEL, name)));

      await lost;
      const entries = await streamEntries(stage.redis.client, CHANNEL);
      assert.deepEqual(
        entries.map(({ id, fields }) => [id, JSON.parse(fields.content)]),
        results.map(({ id }, index) => [id, `job-${index}`]),
      );
    });

    it('is stored once when it is lost again and again', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      const lost = range(4).map(() => loseAnswerTo(link, 'marked'));

      await queue.publish(CHANNEL, 'marked');

      await Promise.all(lost);
      assert.equal(await stage.length(), 1);
    });

    it('is stored once when it is delayed', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      const lost = loseAnswerTo(link, 'marked');

      const { id } = await queue.enqueue(CHANNEL, 'marked', { delay: 60_000 });

      await lost;
      assert.deepEqual(
        (await stage.operator.delayed(CHANNEL)).map(({ messageId }) => messageId),
        [id],
      );
    });

    it('is not reported as a duplicate of itself', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      const lost = loseAnswerTo(link, 'marked');

      const { duplicate } = await queue.enqueue(CHANNEL, 'marked', { dedupe: { key: 'key', ttl: 60_000 } });

      await lost;
      assert.deepEqual([duplicate, await stage.length()], [false, 1]);
    });

    it('is not stored again after it has run, and Redis has restarted', async (t) => {
      const { stage, link, queue } = await behindProxy(t, {}, DURABLE);
      const attempts = record(await stage.queue(), CHANNEL);
      const lost = link.loseReply({ request: /marked/, reply: NOT_AN_ERROR, silently: true });
      const published = queue.publish(CHANNEL, { name: 'marked' });
      await lost;
      await stage.emptied();

      await stage.redis.stop('SIGKILL');
      await stage.redis.start();
      link.cut();
      await published;

      await stage.emptied();
      assert.deepEqual(namesOf(attempts), ['marked']);
    });
  });

  describe('a read whose reply is lost', () => {
    it('strands nothing', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      const attempts = record(queue, CHANNEL, { concurrency: 10 });
      await until(() => blockedReaders(stage.redis.client), 'a read blocks');
      const lost = link.loseReply({ reply: /job-0/ });

      await stage.publish(names(10));

      await lost;
      await stage.emptied();
      assertSameMembers(namesOf(attempts), names(10));
    });

    it('strands nothing when it claimed orphans', async (t) => {
      const { stage, link, queue } = await behindProxy(t, { foreignLease: 1000 });
      await stage.publish(names(10));
      await stage.abandon('gone', 10);
      const lost = link.loseReply({ reply: /job-0/ });

      const attempts = record(queue, CHANNEL, { concurrency: 10 });

      await lost;
      await stage.emptied();
      assertSameMembers(namesOf(attempts), names(10));
    });
  });

  describe('an outcome whose reply is lost', () => {
    const outcomes = {
      'a success': { settle() {}, expected: NONE },
      'a retry': { settle: fail, options: { maxRetries: 5 }, expected: { ...NONE, waiting: 1 } },
      'a retry with backoff': {
        settle: fail,
        options: { maxRetries: 5, backoff: { type: 'fixed', delay: 60_000 } },
        expected: { ...NONE, delayed: 1 },
      },
      'a dead letter': { settle: fail, expected: { ...NONE, dead: 1 } },
      'a release': { settle: never, timeout: 1, expected: { ...NONE, waiting: 1 } },
    };
    for (const [outcome, { settle, options, timeout, expected }] of Object.entries(outcomes)) {
      it(`is written once when it is ${outcome}`, async (t) => {
        // No renewal falls within the test, so the only command that names the entry is its outcome.
        const { stage, link, queue } = await behindProxy(t, { lease: ENDLESS_LEASE });
        const [id] = await stage.publish(['job'], options);
        const { opened, open } = gate();
        const attempts = record(queue, CHANNEL, { process: () => opened.then(settle) });
        await untilAttempts(attempts, 1);
        let wasLost = false;
        void loseAnswerTo(link, id).then(() => (wasLost = true));

        const closed = queue.close({ timeout });
        open();

        await closed;
        assert.deepEqual([wasLost, await counts(stage), attempts.length], [true, expected, 1]);
      });

      if (expected === NONE) continue;
      it(`is written once when it is ${outcome} of an entry that was trimmed`, async (t) => {
        const { stage, link, queue } = await behindProxy(t, { lease: ENDLESS_LEASE });
        await stage.publish(['trimmed-job'], options);
        const { opened, open } = gate();
        await untilAttempts(record(queue, CHANNEL, { process: () => opened.then(settle) }), 1);
        await stage.send('XTRIM', CHANNEL, 'MAXLEN', 0);
        const lost = loseAnswerTo(link, 'trimmed-job');

        const closed = queue.close({ timeout });
        open();

        await Promise.all([lost, closed]);
        assert.deepEqual(await counts(stage), expected);
      });
    }
  });

  describe('a promotion whose reply is lost', () => {
    it('brings each delayed message to the stream once', async (t) => {
      const { stage, link, queue } = await behindProxy(t);
      await stage.publish(['much later'], { delay: 4_000_000 });
      await stage.publish(names(20), { delay: 1 });
      // A promotion answers with the time until the next.
      const lost = link.loseReply({ request: /queue-due/, reply: /^:3\d{6}\r\n/m });

      const attempts = record(queue, CHANNEL);

      await lost;
      await untilAttempts(attempts, 20);
      await stage.emptied();
      assertSameMembers(namesOf(attempts), names(20));
    });
  });
});
