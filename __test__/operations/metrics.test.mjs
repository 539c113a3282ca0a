import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { fail, record } from '../support/handlers.mjs';
import { untilStats } from '../support/inspect.mjs';
import { range } from '../support/lists.mjs';
import {
  assertSeries,
  checkMetrics,
  familiesOf,
  PROMTOOL,
  promtool,
  seriesOf,
} from '../support/prometheus.mjs';
import { connectQueue, publishAll, queueError } from '../support/queue.mjs';
import { addEntry, redisForFile, redisForTest, redisNow } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, holdMessages } from '../support/states.mjs';
import { STEERING_CHARACTER, STEERING_TEXT } from '../support/steering.mjs';
import { until } from '../support/wait.mjs';

const { url, client } = await redisForFile();

/** Counters follow Redis's answer, so they can trail what another call has already seen there. */
async function untilSeries(queue, name, value) {
  await until(async () => seriesOf(await queue.metrics())[name] === value, `${name} to be ${value}`);
}

describe('Prometheus text', { concurrency: true }, () => {
  test('counts each outcome, and passes promtool', async (t) => {
    const queue = await connectQueue(t, { url, maxMessageSize: 1024 });
    await publishAll(queue, 'mail', ['fine', 'fine', 'fine', 'broken'], { maxRetries: 2 });
    await assert.rejects(queue.publish('mail', 'x'.repeat(2000)), queueError('MESSAGE_TOO_LARGE'));
    await addEntry(client, 'mail', { content: '{', options: '{}' });
    record(queue, 'mail', { process: (message) => assert.equal(message, 'fine') });
    await untilSeries(queue, 'outcomes_total{channel="mail",outcome="dead"}', 2);

    const text = await queue.metrics();
    checkMetrics(t, text);
    assertSeries(text, {
      up: 1,
      reconnects_total: 0,
      'published_total{channel="mail"}': 4,
      'publish_rejected_total{channel="mail"}': 1,
      'outcomes_total{channel="mail",outcome="done"}': 3,
      'outcomes_total{channel="mail",outcome="retried"}': 2,
      'dead_lettered_total{channel="mail",reason="failed"}': 1,
      'dead_lettered_total{channel="mail",reason="malformed"}': 1,
      'dead_letters{channel="mail"}': 2,
      'run_seconds_count{channel="mail"}': 6,
      'run_seconds_bucket{channel="mail",le="+Inf"}': 6,
      'wait_seconds_count{channel="mail"}': 6,
    });
  });

  test('the gauges are the stats', async (t) => {
    const queue = await connectQueue(t, { url, readAhead: 0 });
    await holdMessages(queue, 'report', 2);
    await publishAll(queue, 'report', range(7));
    await publishAll(queue, 'report', range(3), { delay: 3_600_000 });
    await queue.pause('report');
    assertSeries(await queue.metrics(), {
      'waiting{channel="report"}': 7,
      'active{channel="report"}': 2,
      'delayed{channel="report"}': 3,
      'paused{channel="report"}': 1,
    });
  });

  test('a parked message has a gauge and an outcome of its own', async (t) => {
    const queue = await connectQueue(t, { url });
    const channel = queue.channel('orders');
    channel.subscribe({ process: (_, { step }) => step.waitFor('approved') });
    await channel.publish(1);
    await untilSeries(queue, 'outcomes_total{channel="orders",outcome="parked"}', 1);
    assertSeries(await queue.metrics(), { 'parked{channel="orders"}': 1, 'delayed{channel="orders"}': 0 });
  });

  test('every kind of waiting message counts, and so does a held group', async (t) => {
    const queue = await connectQueue(t, { url });
    const channel = queue.channel('hooks');
    await channel.configure({ groups: { onDead: 'hold' } });
    await channel.publish('dies', { group: 'a' });
    channel.subscribe({ process: fail });
    await untilSeries(queue, 'held_groups{channel="hooks"}', 1);
    await channel.unsubscribe();
    await channel.pause({ group: 'b' });
    for (const options of [
      { group: 'a' },
      { group: 'b' },
      { group: 'c' },
      { priority: 1 },
      { priority: -1 },
    ]) {
      await channel.publish('waits', options);
    }
    await untilSeries(queue, 'waiting{channel="hooks"}', 5);
    const age = async () => seriesOf(await queue.metrics())['oldest_waiting_seconds{channel="hooks"}'];
    await until(async () => (await age()) > 0, 'an age');
    await channel.publish('plain');
    assertSeries(await queue.metrics(), { 'waiting{channel="hooks"}': 6, 'active{channel="hooks"}': 0 });

    await channel.purge({ all: true });
    assertSeries(await queue.metrics(), { 'held_groups{channel="hooks"}': 0 });
  });

  test('ages and waiting times are in seconds', async (t) => {
    const id = `${(await redisNow(client)) - 200_000}-0`;
    await client.sendCommand(['XADD', 'late', id, 'content', '1', 'options', '{}']);
    const queue = await connectQueue(t, { url });
    const age = seriesOf(await queue.metrics(['late']))['oldest_waiting_seconds{channel="late"}'];
    assert.ok(age >= 200 && age < 600, `the age is ${age}`);

    record(queue, 'late');
    await untilSeries(queue, 'wait_seconds_count{channel="late"}', 1);
    assertSeries(await queue.metrics(), {
      'wait_seconds_bucket{channel="late",le="120"}': 0,
      'wait_seconds_bucket{channel="late",le="600"}': 1,
    });
  });

  test('counts recoveries', async (t) => {
    await addAsOriginal(client, 'orphans', 3);
    await holdAsOriginal(client, 'orphans', 'gone', 3);
    const queue = await connectQueue(t, { url, lease: 1000, foreignLease: 1000 });
    record(queue, 'orphans');
    await untilStats(queue, 'orphans', { active: 0 });
    assertSeries(await queue.metrics(), { 'recovered_total{channel="orphans"}': 3 });
  });

  test('a channel name stays inside its label', async (t) => {
    const queue = await connectQueue(t, { url });
    await queue.publish(`x"} 1\ndigiforce_queue_forged{a="\\${STEERING_TEXT}`, 1);
    const text = await queue.metrics();
    checkMetrics(t, text);
    assert.doesNotMatch(text, /^digiforce_queue_forged/m);
    assert.doesNotMatch(text, STEERING_CHARACTER);
    assert.match(text, /^digiforce_queue_waiting\{channel="x\\"\} 1\\ndigiforce_queue_forged.*z"\} 1$/m);
  });

  test('in an outage it says so, keeps its counters and shows no stale gauge', async (t) => {
    const redis = await redisForTest(t);
    const queue = await connectQueue(t, { url: redis.url });
    await queue.publish('mail', 1);
    await redis.stop('SIGKILL');
    const text = await queue.metrics();
    checkMetrics(t, text);
    assertSeries(text, { up: 0, 'published_total{channel="mail"}': 1, 'waiting{channel="mail"}': undefined });

    await redis.start();
    await untilSeries(queue, 'up', 1);
    assert.ok(seriesOf(await queue.metrics()).reconnects_total >= 1);
  });
});

describe('the example alert rules', () => {
  const rules = fileURLToPath(new URL('../../docs/alert-rules.yml', import.meta.url));

  test('are valid, and fire as alert-rules.test.yml expects', { skip: PROMTOOL.skip }, () => {
    assert.match(promtool(['check', 'rules', '--lint-fatal', rules]), /SUCCESS: \d+ rules/);
    promtool(['test', 'rules', fileURLToPath(new URL('alert-rules.test.yml', import.meta.url))]);
  });

  test('name only metrics that exist', async (t) => {
    const queue = await connectQueue(t, { url });
    await queue.publish('rules', 1);
    const families = familiesOf(await queue.metrics());
    for (const name of readFileSync(rules, 'utf8').match(/digiforce_queue_\w+/g)) {
      assert.ok(families.includes(name), `${name} does not exist`);
    }
  });
});
