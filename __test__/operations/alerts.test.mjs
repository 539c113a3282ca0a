import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { record } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { logged } from '../support/logs.mjs';
import { connectQueue, createQueue, queueError } from '../support/queue.mjs';
import { GROUP, redisForFile, redisNow, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, makeDeadLetters } from '../support/states.mjs';
import { until } from '../support/wait.mjs';

const { url, client } = await redisForFile();

/** An instance that subscribes but takes no message, and the alerts that it has raised. */
async function watch(t, channel, alerts) {
  const queue = await connectQueue(t, { url, alerts, lease: 1000 });
  const events = [];
  queue.on('alert', (alert) => events.push(alert));
  record(queue, channel, { idle: () => false });
  const untilCount = (count) => until(() => events.length >= count, `alert number ${count}`);
  return { queue, events, untilCount };
}

describe('alerts', { concurrency: true }, () => {
  test('dead letters raise one alert on the way up, and one on recovery', async (t) => {
    const channel = uniqueChannel();
    const { queue, events, untilCount } = await watch(t, channel, { dead: 2, pending: 3 });
    await makeDeadLetters(url, channel, range(3));
    await untilCount(1);
    assert.deepEqual(events, [{ channel, kind: 'dead', state: 'raised', value: 3, threshold: 2 }]);

    // Another kind of alert proves that a later check has seen the further dead letter.
    await makeDeadLetters(url, channel, [3]);
    await addAsOriginal(client, channel, 4);
    await holdAsOriginal(client, channel, 'original', 4);
    await untilCount(2);
    await queue.purge(channel, { all: true });
    await untilCount(3);
    assert.deepEqual(events.slice(1), [
      { channel, kind: 'pending', state: 'raised', value: 4, threshold: 3 },
      { channel, kind: 'dead', state: 'cleared', value: 0, threshold: 2 },
    ]);
    assert.deepEqual(logged(queue.logs, 'warn', /alert \w+: dead/), [
      `redis queue channel (${channel}): alert raised: dead is 3, above 2`,
    ]);
    assert.equal(logged(queue.logs, 'info', /alert cleared: dead is 0/).length, 1);
  });

  test('the pending list alerts again each time that it passes the threshold', async (t) => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 6);
    await holdAsOriginal(client, channel, 'original', 3);
    const { events, untilCount } = await watch(t, channel, { pending: 2 });
    await untilCount(1);
    await client.sendCommand(['XACK', channel, GROUP, ...ids.slice(0, 3)]);
    await untilCount(2);
    await holdAsOriginal(client, channel, 'original', 3);
    await untilCount(3);
    assert.deepEqual(
      events.map(({ kind, state, value }) => `${kind} ${state} ${value}`),
      ['pending raised 3', 'pending cleared 0', 'pending raised 3'],
    );
  });

  test('an old message alerts by default; a value at its threshold, or one set to 0, does not', async (t) => {
    const channel = uniqueChannel();
    const longAgo = (await redisNow(client)) - 1_000_000;
    for (const index of range(3)) {
      await client.sendCommand(['XADD', channel, `${longAgo}-${index}`, 'content', '1', 'options', '{}']);
    }
    await holdAsOriginal(client, channel, 'original', 2);
    const [atThreshold, off] = [
      await watch(t, channel, { pending: 2 }),
      await watch(t, channel, { pending: 0 }),
    ];
    await Promise.all([atThreshold.untilCount(1), off.untilCount(1)]);
    await client.sendCommand(['XDEL', channel, `${longAgo}-2`]);
    await Promise.all([atThreshold.untilCount(2), off.untilCount(2)]);

    for (const { events } of [atThreshold, off]) {
      assert.deepEqual(
        events.map(({ kind, state, threshold }) => `${kind} ${state} ${threshold}`),
        ['oldestWaitingMs raised 900000', 'oldestWaitingMs cleared 900000'],
      );
      assert.ok(events[0].value >= 1_000_000);
    }
  });

  test('a listener that fails does not stop the others, and one that is removed hears nothing', async (t) => {
    const channel = uniqueChannel();
    const { queue } = await watch(t, channel, { dead: 1 });
    const heard = [];
    const removed = () => heard.push('removed');
    queue.on('alert', () => assert.fail('thrown by a listener'));
    queue.on('alert', () => Promise.reject(new Error('rejected by a listener')));
    queue.on('alert', removed);
    queue.on('alert', () => heard.push('last'));
    queue.off('alert', removed);

    await makeDeadLetters(url, channel, range(2));
    await until(() => heard.length > 0, 'the last listener');
    assert.deepEqual(heard, ['last']);
  });

  test('a wrong threshold or event name is refused', (t) => {
    assert.throws(() => createQueue(t, { url, alerts: { dead: -1 } }), queueError('INVALID_OPTION', 'dead'));
    assert.throws(() => createQueue(t, { url, alerts: { depth: 5 } }), queueError('INVALID_OPTION', 'depth'));
    assert.throws(
      () => createQueue(t, { url }).on('alerts', () => {}),
      queueError('INVALID_ARGUMENT', 'alert'),
    );
  });
});
