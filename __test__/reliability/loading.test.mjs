import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import { startCommand } from '../support/command.mjs';
import { logged } from '../support/logs.mjs';
import { createQueue, queueError } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { CHANNEL, DURABLE, leasesPass, restartLoading } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

/** A server with one message, which answers LOADING until `finish`. */
async function loadingServer(t) {
  const redis = await redisForTest(t, DURABLE);
  await redis.client.sendCommand(['XADD', CHANNEL, '*', 'content', '1']);
  return { url: redis.url, finish: await restartLoading(redis) };
}

const waitsLogged = (queue) => logged(queue.logs, 'warn', /waiting to connect.*loading its data/);
const untilWaiting = (queue) => until(() => waitsLogged(queue).length > 0, 'connect waits');

describe('while Redis is loading its data', { concurrency: true }, () => {
  it('connect waits beyond its attempts, and says why once', async (t) => {
    const { url, finish } = await loadingServer(t);
    const queue = createQueue(t, { url, connectionRetryMaxAttempts: 1, connectionRetryDelay: 10 });

    const connected = queue.connect();
    await untilWaiting(queue);
    await leasesPass(1);
    await Promise.all([connected, finish()]);

    assert.equal((await queue.stats(CHANNEL)).waiting, 1);
    assert.deepEqual([waitsLogged(queue).length, logged(queue.logs, 'error')], [1, []]);
  });

  it('close ends that wait', async (t) => {
    const { url, finish } = await loadingServer(t);
    const queue = createQueue(t, { url });
    const refused = assert.rejects(queue.connect(), queueError('CLOSED'));
    await untilWaiting(queue);

    await queue.close();

    await refused;
    await finish();
  });

  it('the command waits, and says why', async (t) => {
    const { url, finish } = await loadingServer(t);

    const { child, ended } = startCommand(t, ['stats', '--json', CHANNEL], { url });
    await Promise.race([once(child.stderr, 'data'), ended]);
    await finish();

    const { code, stdout, stderr } = await ended;
    assert.equal(code, 0, stderr);
    assert.equal(JSON.parse(stdout)[CHANNEL].waiting, 1);
    assert.match(stderr, /loading its data/);
  });
});
