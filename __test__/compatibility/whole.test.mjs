// A day after a release stored them, every wait is over. So each message that had not ended runs, once.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { connectQueue, logged } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import { FORMATS, restore } from './restore.mjs';
import { assertRows, HOUR, openSaved } from './support.mjs';

const ENDED = /^(done|cancelled|removed|deleted|replaced|rate 1)/;
/** How many messages without a label run on a channel. */
const UNLABELLED = { 'many-dead': 260, 'many-retries': 260, ambiguous: 2, backlog: 260, missed: 1 };

async function runWhole(t, site, { name, prefix }) {
  const { saved, queue, channel, run, status } = await openSaved(t, site, name, { prefix });
  const unended = Object.entries(saved.published).filter(([label]) => !ENDED.test(label));
  assertRows(
    (await channel.deadLetters({ limit: 1000 })).filter(({ content }) => typeof content !== 'number'),
    saved.dead,
  );
  // Format 1 has no way from a messageId to a message that has moved.
  if (site.format > 1) for (const [label] of unended) assert.ok(await status(label), `${name}: ${label}`);
  await channel.resume();
  if (name === 'groups') await channel.resume({ group: 'paused' });
  if (name === 'dead') await channel.purge({ search: 'not JSON' });
  await channel.replay({ all: true });

  const { attempts, labels, contextOf } = run({ concurrency: 10 });
  await until(async () => (await channel.stats()).delayed === 0, `nothing is delayed on ${name}`);
  await channel.settled({ timeout: 20_000 });
  const ran = await labels(unended.length + (UNLABELLED[name] ?? 0));
  assert.deepEqual(ran.filter(Boolean).toSorted(), unended.map(([label]) => label).toSorted());
  if (name !== 'schedules') assert.equal(ran.length, unended.length + (UNLABELLED[name] ?? 0), name);
  for (const [label, { content, options = {} }] of unended) {
    const context = contextOf(label);
    const { message } = attempts.find((attempt) => attempt.context === context);
    const { group, priority = 0, maxRetries, backoff, tenant = options.data?.tenant } = options;
    assertRows(
      [{ message, ...context, ...context.queueOptions }],
      [{ message: content, group, priority, maxRetries, backoff, tenant }],
    );
  }
  assertRows([await channel.stats()], [{ waiting: 0, active: 0, dead: 0 }]);
  assert.deepEqual(logged(queue.logs, 'error'), []);
}

describe('a day later, every channel is listed and runs to its end', { concurrency: true }, () => {
  for (const format of FORMATS) {
    it(`in format ${format}`, async (t) => {
      const redis = await redisForTest(t);
      const site = { format, url: redis.url, ...(await restore(format, redis, { later: 24 * HOUR })) };
      for (const prefix of new Set(site.channels.map((saved) => saved.prefix))) {
        const listed = await (await connectQueue(t, { url: site.url, prefix })).channels();
        assert.deepEqual(
          listed.filter((name) => name !== 'kept').toSorted(),
          site.channels
            .filter((saved) => saved.prefix === prefix)
            .map(({ name }) => name)
            .toSorted(),
        );
      }
      await Promise.all(site.channels.map((saved) => runWhole(t, site, saved)));
    });
  }
});
