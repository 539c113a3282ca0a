// What the tests of sick servers and sick links share.
import assert from 'node:assert/strict';
import { namesOf, record } from '../support/handlers.mjs';
import { assertOneOutageLogged, outageBegins } from '../support/logs.mjs';
import { blockedReaders } from '../support/redis.mjs';
import { CHANNEL, LEASE, leasesPass, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

/** An adapter behind a proxy that has published and consumed one message, and now waits for more. */
export async function working(t, serverOptions) {
  const stage = await scenario(t, serverOptions);
  const link = await stage.proxy();
  // It has no rival, and notices silence sooner under a short lease.
  const queue = await stage.queue({ url: link.url, lease: LEASE });
  const attempts = record(queue, CHANNEL);
  await queue.publish(CHANNEL, { name: 'before' });
  await stage.emptied();
  await until(() => blockedReaders(stage.redis.client), 'a read blocks');
  return { stage, link, queue, attempts };
}

/** `begin` starts a sickness, and returns its cure. */
export async function assertOutlived(t, begin) {
  const { stage, link, queue, attempts } = await working(t);

  const cure = await begin(stage, link, t);
  const published = queue.publish(CHANNEL, { name: 'during' });
  await outageBegins(queue);
  await leasesPass(1);
  assert.notEqual((await queue.health()).status, 'ok');
  await cure();

  await published;
  await stage.emptied();
  assert.deepEqual(namesOf(attempts), ['before', 'during']);
  await assertOneOutageLogged(queue);
}
