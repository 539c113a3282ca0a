import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { range } from '../support/lists.mjs';
import { linesSoFar, monitorLines } from '../support/monitor.mjs';
import { checkMetrics, seriesOf } from '../support/prometheus.mjs';
import { connectQueue, openChannels } from '../support/queue.mjs';
import { redisForFile, redisForTest } from '../support/redis.mjs';
import { moveNextTime, recordPeer, timeOf } from '../support/schedules.mjs';
import { STEERING_CHARACTER, STEERING_TEXT } from '../support/steering.mjs';
import { HOUR } from '../support/times.mjs';
import { gate, until } from '../support/wait.mjs';

const redis = await redisForFile();
const FAR = Date.parse('2100-01-01T00:00:00Z');

/** The gauges of a channel's schedules, without the channel's label. */
async function gaugesOf({ queue, name }) {
  const series = Object.entries(seriesOf(await queue.metrics([name])));
  return Object.fromEntries(
    series
      .filter(([key]) => key.startsWith('schedule') && !key.startsWith('schedule_skipped_total'))
      .map(([key, value]) => [key.replace(/channel="[^"]*",?/, ''), value]),
  );
}

// One at a time, since promtool blocks the event loop.
describe('the metrics of schedules', () => {
  it('have the last run, the next run and the skipped ones, on any instance', async (t) => {
    const [worker, observer] = await openChannels(t, redis, 2);
    const call = (...command) => redis.client.sendCommand(command);
    const startAt = (await timeOf(call)) - 1000;
    await worker.schedule('slow', { every: 100, startAt, endAt: startAt + 200, message: 1 });
    await moveNextTime(call, worker, 'slow', startAt);
    await recordPeer(call, worker, { since: startAt, seen: startAt + HOUR });
    await worker.schedule('later', { every: HOUR, startAt: FAR, message: 1 });
    const held = gate();
    worker.subscribe({ process: () => held.opened });
    const skips = `schedule_skipped_total{channel="${worker.name}"}`;
    await until(async () => seriesOf(await worker.queue.metrics([worker.name]))[skips] === 2, 'two overlaps');
    assert.deepEqual(await gaugesOf(observer), {
      'schedules{}': 2,
      'schedule_next_run_timestamp_seconds{schedule="later"}': FAR / 1000,
      'schedule_last_run_timestamp_seconds{schedule="slow"}': startAt / 1000,
      'schedule_skipped_runs{schedule="later"}': 0,
      'schedule_skipped_runs{schedule="slow"}': 2,
    });
    held.open();
  });

  it('keep an id as text', async (t) => {
    const [channel] = await openChannels(t, redis);
    await channel.schedule(`"\n${STEERING_TEXT}`, { every: HOUR, message: 1 });
    const text = await channel.queue.metrics([channel.name]);
    assert.match(text, /schedule="\\"\\n/);
    assert.doesNotMatch(text, STEERING_CHARACTER);
    checkMetrics(t, text);
  });

  it('name up to 100 schedules, and list none on a channel with more or without any', async (t) => {
    const { url, client } = await redisForTest(t);
    const queue = await connectQueue(t, { url });
    const channel = Object.assign(queue.channel('reports'), { queue });
    const declare = (n) => channel.schedule(`customer-${n}`, { every: HOUR, startAt: FAR + n, message: n });
    const commands = () => client.sendCommand(['INFO', 'commandstats']);
    const lines = await monitorLines(t, url);
    assert.deepEqual(await gaugesOf(channel), {});
    assert.doesNotMatch((await linesSoFar(client, lines)).join('\n'), /\] "H\w+" "[^"]*:schedule-/i);

    await Promise.all(range(101).map(declare));
    assert.deepEqual(await gaugesOf(channel), {
      'schedules{}': 101,
      'schedule_next_run_timestamp_seconds{schedule=""}': FAR / 1000,
    });
    assert.doesNotMatch(await commands(), /cmdstat_hscan/);

    await channel.unschedule('customer-0');
    const names = Object.keys(await gaugesOf(channel));
    assert.equal(names.filter((name) => /next_run.*customer-/.test(name)).length, 100);
  });
});
