import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { freePort } from '../../../scripts/redis.mjs';
import { disposeAfter } from '../../support/cleanup.mjs';
import { messagesOf, record } from '../../support/handlers.mjs';
import { connectQueue, queueError } from '../../support/queue.mjs';
import { connectClient } from '../../support/redis.mjs';
import { MASTER_NAME, NEVER, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';
import { refused, roundTrip } from './connecting.mjs';
import { restartWithoutRoutes } from './plugin-restart.mjs';

const topology = await startSentinel({
  replicas: 0,
  sentinels: 1,
  password: 'data/1',
  sentinelPassword: 'watch&2',
});
after(() => topology.dispose());
const [sentinel] = topology.sentinels;
const [primary] = topology.nodes;

function urlWith({ login = ':data%2F1', hosts = sentinel.address, path = MASTER_NAME, query } = {}) {
  return `redis+sentinel://${login}@${hosts}/${path}?${query ?? 'sentinelPassword=watch%262'}`;
}

describe('Sentinel', { concurrency: true }, () => {
  test('offers every feature', { concurrency: true }, (t) => exerciseEveryFeature(t, topology.url));

  test('is found after a restart of the app during an outage', (t) => restartWithoutRoutes(t, topology.url));

  test('takes a database after the master name', async (t) => {
    const { channel } = await roundTrip(t, { url: urlWith({ path: `${MASTER_NAME}/4` }) });
    const client = await connectClient(t, `redis://:data%2F1@${primary.address}/4`);
    assert.equal(await client.exists(channel), 1);
    assert.equal(await primary.call('EXISTS', channel), 0);
  });

  test('passes over a Sentinel that is down', async (t) => {
    await roundTrip(t, { url: urlWith({ hosts: `127.0.0.1:${await freePort()},${sentinel.address}` }) });
  });

  test('works for a Sentinel user who may only ask for the primary', async (t) => {
    await sentinel.call('ACL', 'SETUSER', 'finder', 'on', '>find', '+sentinel|get-master-addr-by-name');
    await roundTrip(t, { url: urlWith({ query: 'sentinelUsername=finder&sentinelPassword=find' }) });
  });

  test('says whose password is wrong, and shows neither', async (t) => {
    const ofSentinel = queueError('AUTH_FAILED', /at the sentinel/);
    const said = [
      await refused(t, { url: urlWith({ query: 'sentinelPassword=hunter2' }) }, ofSentinel),
      await refused(t, { url: topology.url.split('?')[0] }, ofSentinel),
      await refused(
        t,
        { url: urlWith({ login: ':hunter2' }) },
        queueError('AUTH_FAILED', /^(?!.*at the sentinel).*password/),
      ),
    ];
    assert.doesNotMatch(said.join('\n'), /hunter2|watch(&|%26)2|data(\/|%2F)1/);
  });

  test('says so when no Sentinel knows the master name', async (t) => {
    await refused(t, { url: urlWith({ path: 'typo' }) }, { message: /master.*typo|typo.*master/s });
  });

  test('gives the right scheme when a plain URL leads to a Sentinel', async (t) => {
    await refused(t, { url: `redis://:watch%262@${sentinel.address}` }, { message: /redis\+sentinel:\/\// });
  });

  test('leaves a replaced primary that still answers and takes writes', async (t) => {
    const own = disposeAfter(t, await startSentinel({ replicas: 1, sentinels: 1, failureTimeout: NEVER }));
    const queue = await connectQueue(t, { url: own.url });
    const attempts = record(queue, 'mail');
    await queue.publish('mail', 'before');
    await until(() => attempts.length === 1, 'the first message arrives');

    // Never demoted, it gives the adapter no sign: only the Sentinel knows.
    await own.nodes[0].call('ACL', 'SETUSER', 'default', '-slaveof', '-replicaof', '-client|kill');
    const primaryNow = await own.switchOver();
    await primaryNow.call('XADD', 'mail', '*', 'content', '"after"');
    await until(() => messagesOf(attempts).includes('after'), 'the adapter reads from the new primary');
    await queue.publish('other', 'hello');
    assert.equal(await primaryNow.call('XLEN', 'other'), 1);
  });

  test('goes on while every Sentinel is down, and while the first is frozen', async (t) => {
    const own = disposeAfter(t, await startSentinel({ replicas: 0, sentinels: 2 }));
    own.sentinels[0].freeze();
    const queue = await connectQueue(t, { url: own.url });
    const attempts = record(queue, 'mail');
    await queue.publish('mail', 'before');
    await until(() => attempts.length === 1, 'the first message arrives');

    await Promise.all(own.sentinels.map((node) => node.kill()));
    await own.nodes[0].call('CLIENT', 'KILL', 'TYPE', 'normal');
    await queue.publish('mail', 'after');
    await until(() => messagesOf(attempts).includes('after'), 'the second message arrives');
  });
});
