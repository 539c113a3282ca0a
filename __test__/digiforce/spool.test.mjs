// Under the plugin, what Redis does not take soon waits in the spool: files in the host's storage.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import RedisQueuePlugin from 'digiforce-plugin-queue-adapter-redis';
import { afterAdapters } from '../support/cleanup.mjs';
import { range } from '../support/lists.mjs';
import { captureLogs, logged } from '../support/logs.mjs';
import { startProxy } from '../support/proxy.mjs';
import { connectQueue, publishAll, queueError, withVariables } from '../support/queue.mjs';
import { keyOf, redisForTest, redisNow, storedMessages } from '../support/redis.mjs';
import host from '../support/small-host.cjs';
import { gate, until } from '../support/wait.mjs';

const CHANNEL = 'jobs';
const STOP_STALL_TIMEOUT_MS = 3500;
const OUTAGES = { 'refuses connections': 'refuse', 'is silent': 'stall' };

/** A Redis, a link to it that can fail, and a storage folder. */
async function site(t) {
  const redis = await redisForTest(t);
  const link = await startProxy(redis.url);
  const storage = fs.mkdtempSync(join(tmpdir(), 'queue-storage-'));
  afterAdapters(t, () => link.close().then(() => fs.rmSync(storage, { recursive: true })));
  const folder = join(storage, 'main', 'redis-queue');
  const files = () => (fs.existsSync(folder) ? fs.readdirSync(folder).sort() : []);
  const variablesFor = (url) => ({ QUEUE_ADAPTER: 'redis', QUEUE_ADAPTER_REDIS_URL: url });

  async function start({ url = link.url, name = 'main', restarting, ...variables } = {}) {
    const { logs, logger } = restarting ?? captureLogs();
    const app = restarting?.app ?? new host.Application({ name, storage, logger });
    const loaded = withVariables({ ...variablesFor(url), ...variables }, () => app.load(RedisQueuePlugin));
    t.after(() => loaded.hosted.close());
    await loaded.hosted.connect();
    return { ...loaded, app, logs };
  }

  function startProcess(first) {
    const program = fileURLToPath(new URL('spool-publisher.mjs', import.meta.url));
    const child = spawn(process.execPath, [program, storage, CHANNEL, first], {
      env: { ...process.env, ...variablesFor(link.url) },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const [resolved, closed] = [[], once(child, 'close')];
    createInterface({ input: child.stdout }).on('line', (line) => resolved.push(Number(line)));
    const kill = () => (child.kill('SIGKILL'), closed);
    t.after(kill);
    return { resolved, kill };
  }

  return {
    redis,
    link,
    folder,
    files,
    start,
    startProcess,
    stored: (channel = CHANNEL) => storedMessages(redis.client, channel),
    allSent: () => until(() => !files().some((file) => file.endsWith('.json')), 'an empty spool'),
  };
}

/** `times` has one for each saved message. */
function setTimesOfCalls(folder, files, times) {
  for (const path of files.map((file) => join(folder, file))) {
    const flush = JSON.parse(fs.readFileSync(path));
    for (const publish of flush.publishes)
      publish.published_at_ms = times[JSON.parse(publish.message.content)];
    fs.writeFileSync(path, JSON.stringify(flush));
  }
}

/** Gives a function that puts the files back. Each appears whole, since a running adapter may take it at once. */
function copyOf(folder) {
  const copy = `${folder}-copy`;
  fs.cpSync(folder, copy, { recursive: true });
  return () => {
    for (const file of fs.readdirSync(copy).sort()) fs.renameSync(join(copy, file), join(folder, file));
  };
}

describe('a publish under the plugin', { concurrency: true }, () => {
  it('is sent only under the prefix that it was kept under', async (t) => {
    const { redis, link, start, stored } = await site(t);
    const staging = await start({ QUEUE_PREFIX: 'staging:' });
    link.refuse();
    await staging.hosted.publish(CHANNEL, 'kept');

    // What is in its folder goes ahead of an adapter's first publish.
    for (const [prefix, stream, expected] of [
      ['', CHANNEL, ['new']],
      ['test:', 'test:{test:jobs}:stream', ['new']],
      ['staging:', 'staging:{staging:jobs}:stream', ['kept', 'new']],
    ]) {
      const { hosted } = await start({ url: redis.url, QUEUE_PREFIX: prefix });
      await hosted.publish(CHANNEL, 'new');
      // On a busy machine it goes to the spool too, for a moment.
      await until(async () => (await stored(stream)).includes('new'), 'the new one');
      assert.deepEqual(await stored(stream), expected);
    }
  });

  for (const [outage, begin] of Object.entries(OUTAGES)) {
    it(`resolves while Redis ${outage}, on every channel, and is then stored once, in order`, async (t) => {
      const { link, start, stored, allSent, folder } = await site(t);
      const { hosted, queue, logs } = await start();
      await hosted.publish(CHANNEL, 0);

      link[begin]();
      for (const number of range(30).slice(1)) {
        await hosted.publish(CHANNEL, number);
        await hosted.publish(`channel ${number}`, number);
      }
      await publishAll(hosted, CHANNEL, range(1000).slice(30));
      assert.equal(logged(logs, 'warn', /keeps publishes in/).length, 1, 'only the first has waited');
      const { status, error, waitingPublishes } = await queue.health();
      assert.deepEqual({ status, waitingPublishes }, { status: 'down', waitingPublishes: 999 + 29 });
      assert.ok(error.endsWith(`; 1028 publishes kept in ${folder}`), error);

      link.restore();
      for (const number of range(1100).slice(1000)) await hosted.publish(CHANNEL, number);
      await allSent();
      assert.deepEqual(await stored(), range(1100));
      assert.deepEqual(await stored('channel 29'), [29]);
      await until(async () => (await queue.health()).status === 'ok', 'good health');
      assert.match(await queue.metrics(), /published_total\{channel="jobs"\} 1100\n/);
    });
  }

  it('touches no file while Redis is up, and costs the commands that it costs without the plugin', async (t) => {
    const { redis, start, folder } = await site(t);
    const registry = keyOf('digiforce-queue', 'channel-registry');
    async function commandsOf(queue) {
      await redis.client.del(registry);
      await queue.publish(CHANNEL, 'opens the connection');
      await queue.publish(CHANNEL, 'loads the script for later flushes');
      await until(async () => (await redis.client.pTTL(registry)) > 0, 'the channel to be registered');
      await redis.client.configResetStat();
      for (const number of range(20)) await queue.publish(CHANNEL, number);
      return (await redis.client.info('commandstats')).match(/cmdstat_\S+?:calls=\d+/g).sort();
    }
    const plain = await commandsOf(await connectQueue(t, { url: redis.url }));
    assert.deepEqual(await commandsOf((await start()).hosted), plain);
    assert.equal(fs.existsSync(folder), false);
  });

  it('is not doubled by the next start when only its reply was lost', async (t) => {
    const { redis, link, start, stored, allSent, files } = await site(t);
    const { hosted } = await start();
    // The second loads the script for later flushes, or the lost reply would be a NOSCRIPT.
    for (const number of [0, 1]) await hosted.publish(CHANNEL, number);
    link.swallowReplies();
    for (const number of [2, 3]) await hosted.publish(CHANNEL, number);
    await hosted.close();
    assert.deepEqual([await stored(), files().length], [[0, 1, 2], 2]);
    const [{ score: expiresAt }] = await redis.client.zRangeWithScores(
      keyOf(CHANNEL, 'queue-expiries'),
      0,
      0,
    );
    assert.ok(
      expiresAt - (await redisNow(redis.client)) > 23 * 3_600_000,
      'the receipt outlasts a long outage',
    );

    const next = await start({ url: redis.url });
    await next.hosted.publish(CHANNEL, 4);
    await allSent();
    assert.deepEqual(await stored(), range(5));
  });

  it('is stored once when several processes send it, or one dies before it has removed the file', async (t) => {
    const { redis, link, start, stored, allSent, folder } = await site(t);
    const { hosted } = await start();
    link.refuse();
    for (const number of range(100)) await hosted.publish(CHANNEL, number);
    await hosted.close();
    const putBack = copyOf(folder);

    await start({ url: redis.url, name: 'shop' });
    await Promise.all(range(3).map(() => start({ url: redis.url })));
    await allSent();
    assert.deepEqual(await stored(), range(100));

    putBack();
    await start({ url: redis.url });
    await allSent();
    assert.deepEqual(await stored(), range(100));
  });

  it('survives kills during writing and sending, and a running process sends what is left', async (t) => {
    const { redis, link, start, startProcess, stored, allSent } = await site(t);
    const resolved = [];
    for (const round of range(3)) {
      link.restore();
      const publisher = startProcess(round * 1e6);
      await until(() => publisher.resolved.length > 0, 'a start');
      link.refuse();
      const before = (await stored()).length;
      await until(() => resolved.length + publisher.resolved.length > before + 100, 'publishes in the spool');
      if (round === 1) {
        link.restore();
        await until(async () => (await stored()).length > before + 5, 'the sending', { interval: 1 });
      }
      await publisher.kill();
      resolved.push(...publisher.resolved);
    }
    const survivor = await start({ url: redis.url });
    await allSent();
    const numbers = await stored();
    assert.deepEqual(
      numbers,
      [...new Set(numbers)].sort((a, b) => a - b),
      'once each, in order',
    );
    assert.deepEqual(
      resolved.filter((number) => !numbers.includes(number)),
      [],
    );

    link.restore();
    const { hosted } = await start();
    link.refuse();
    await hosted.publish('late', 'left by another');
    await hosted.close();
    await allSent();
    assert.deepEqual(await stored('late'), ['left by another']);
    assert.deepEqual(logged(survivor.logs, 'error'), []);
  });

  it('counts its delay and its dedupe period from the call', async (t) => {
    const { redis, link, start, stored, allSent } = await site(t);
    const { hosted, queue } = await start();
    link.refuse();
    const calledAt = await redisNow(redis.client);
    await Promise.all([
      hosted.publish(CHANNEL, 'later', { delay: 60_000 }),
      hosted.publish(CHANNEL, 'due', { delay: 1000 }),
      hosted.publish(CHANNEL, 'first period', { dedupe: { key: 'short', ttl: 1000 } }),
      hosted.publish(CHANNEL, 'once', { dedupe: { key: 'long', ttl: 60_000 } }),
    ]);
    await hosted.publish(CHANNEL, 'second period', { dedupe: { key: 'short', ttl: 1000 } });
    await hosted.publish(CHANNEL, 'twice', { dedupe: { key: 'long', ttl: 60_000 } });
    link.restore();
    await allSent();
    assert.deepEqual(await stored(), ['due', 'first period', 'once', 'second period']);
    const [{ dueAt }] = await queue.delayed(CHANNEL);
    // It went to the spool after two seconds.
    assert.ok(dueAt >= calledAt + 60_000 && dueAt < calledAt + 62_000, `due after ${dueAt - calledAt} ms`);
  });

  it('is a duplicate only of a publish that was made within its ttl, however long ago both were', async (t) => {
    const { link, start, files, folder, stored, allSent } = await site(t);
    const [HOUR, first] = [3_600_000, await start()];
    const dedupe = { key: 'k', ttl: HOUR };
    await first.hosted.publish(CHANNEL, 'today', { dedupe });
    const past = (Math.floor(Date.now() / HOUR) - 24) * HOUR;
    const times = { first: past - 1000, repeat: past + 1000, 'an hour on': past + HOUR };
    link.refuse();
    await Promise.all(
      Object.keys(times).map((message) => first.hosted.publish(CHANNEL, message, { dedupe })),
    );
    await first.hosted.close();
    setTimesOfCalls(folder, files(), times);
    link.restore();
    await start();
    await allSent();
    assert.deepEqual(await stored(), ['today', 'first', 'an hour on']);
  });

  it('is a duplicate of one that was stored before the outage, though the ttl has run out since', async (t) => {
    const { redis, link, start, files, folder, stored, allSent } = await site(t);
    const [dedupe, first] = [{ key: 'k', ttl: 1000 }, await start()];
    await first.hosted.publish(CHANNEL, 'first', { dedupe });
    const [[id]] = await redis.client.sendCommand(['XRANGE', CHANNEL, '-', '+']);
    link.refuse();
    await first.hosted.publish(CHANNEL, 'repeat', { dedupe, padding: 'x'.repeat(50_000) });
    await first.hosted.close();
    setTimesOfCalls(folder, files(), { repeat: parseInt(id) + 100 });
    link.restore();
    // This sweeps what has expired.
    const other = await connectQueue(t, { url: redis.url });
    await other.publish(CHANNEL, 'other', { dedupe: { key: 'other', ttl: 1 } });
    // The repeat's way to Redis takes longer than its ttl, too.
    link.throttle({ requests: 30_000 });
    await start();
    await allSent();
    assert.deepEqual(await stored(), ['first', 'other']);
  });

  it('is no duplicate of what an earlier release has published after its ttl', async (t) => {
    const { redis, link, start, files, folder, stored, allSent } = await site(t);
    const first = await start();
    link.refuse();
    await first.hosted.publish(CHANNEL, 'long ago', { dedupe: { key: 'k', ttl: 60_000 } });
    await first.hosted.close();
    setTimesOfCalls(folder, files(), { 'long ago': Date.now() - 3_600_000 });
    await redis.client.sendCommand(['SET', keyOf(CHANNEL, 'dedupe:k'), '1-1', 'PX', '60000']);
    link.restore();
    await start();
    await allSent();
    assert.deepEqual(await stored(), ['long ago']);
  });

  it('is still refused at once when it is wrong', async (t) => {
    const { link, start, files } = await site(t);
    const { hosted } = await start({ QUEUE_MAX_MESSAGE_SIZE: '1000' });
    link.refuse();
    await hosted.publish(CHANNEL, 0);
    await assert.rejects(hosted.publish(CHANNEL, 1n), queueError('INVALID_MESSAGE'));
    await assert.rejects(hosted.publish(CHANNEL, 1, { delay: -1 }), queueError('INVALID_OPTION', 'delay'));
    await assert.rejects(hosted.publish(CHANNEL, 'x'.repeat(1000)), queueError('MESSAGE_TOO_LARGE'));
    assert.equal(files().length, 1);
  });

  for (const [bound, counts] of [
    ['100,000 publishes', `100000.1`],
    ['128 MiB', `1.${128 * 2 ** 20}`],
  ]) {
    it(`is refused when the folder has ${bound}`, async (t) => {
      const { link, start, files, folder } = await site(t);
      const first = await start();
      link.refuse();
      await first.hosted.publish(CHANNEL, 0);
      await first.hosted.close();
      // A file's name ends with its publishes and their bytes.
      const [file] = files();
      fs.renameSync(join(folder, file), join(folder, file.replace(/1\.\d+\.json$/, `${counts}.json`)));
      const { hosted } = await start({ restarting: first });
      await assert.rejects(hosted.publish(CHANNEL, 1), queueError('PUBLISH_BUFFER_FULL', folder, bound));
    });
  }

  it('waits in the storage when its channel is full, and is then stored once, in order', async (t) => {
    const { redis, start, stored, allSent } = await site(t);
    const { hosted, queue } = await start({ QUEUE_MAX_LEN: '3' });
    const [, , , , enqueued] = range(5).map((number) =>
      number < 4 ? hosted.publish(CHANNEL, number) : queue.enqueue(CHANNEL, number),
    );
    await hosted.publish(CHANNEL, 5);
    await hosted.publish('another', 'flows');
    await until(
      async () => /full.*3 publishes kept in/.test((await queue.health()).error),
      'the cause in health',
    );
    assert.deepEqual([await stored(), await stored('another')], [[0, 1, 2], ['flows']]);

    await redis.client.xTrim(CHANNEL, 'MAXLEN', 0);

    await allSent();
    assert.deepEqual(await stored(), [3, 4, 5]);
    assert.equal((await queue.channel(CHANNEL).message((await enqueued).id)).content, 4);
  });

  it('to a full group or past the delayed bound holds up no other, whether it is refused or was kept', async (t) => {
    const { link, start, files, allSent } = await site(t);
    const { hosted, queue } = await start({ QUEUE_MAX_LEN: '5' });
    const channel = queue.channel(CHANNEL);
    await channel.configure({ groups: { maxLen: 1 } });
    const publishBoth = () => [channel.publish(0, { group: 'a' }), channel.publish(0, { delay: 3_600_000 })];
    await Promise.all([...publishBoth(), publishAll(hosted, CHANNEL, range(4), { delay: 3_600_000 })]);

    await Promise.all(publishBoth().map((publish) => assert.rejects(publish, queueError('QUEUE_FULL'))));
    assert.deepEqual(files(), []);

    link.refuse();
    const kept = Promise.all(publishBoth());
    await hosted.publish(CHANNEL, 'behind them');
    link.restore();
    await Promise.all([kept, allSent()]);
    const { waiting, delayed } = await channel.stats();
    assert.deepEqual([waiting, delayed], [3, 6]);
  });

  it('flows through a small channel as its consumer makes room', async (t) => {
    const { start } = await site(t);
    const { hosted } = await start({ QUEUE_MAX_LEN: '3' });
    await publishAll(hosted, CHANNEL, range(60));
    const received = [];
    hosted.subscribe(CHANNEL, { process: (number) => received.push(number) });
    await until(() => received.length === 60, 'all have run');
    assert.deepEqual(received, range(60));
  });

  it('gives its id once it is stored, though later ones stay kept', async (t) => {
    const { redis, start, files } = await site(t);
    const { hosted, queue } = await start({ QUEUE_MAX_LEN: '1', QUEUE_PUBLISH_TIMEOUT: '15000' });
    await hosted.publish(CHANNEL, 0);
    const enqueued = queue.enqueue(CHANNEL, 1);
    await hosted.publish(CHANNEL, 2);
    await redis.client.xTrim(CHANNEL, 'MAXLEN', 0);
    assert.equal((await queue.channel(CHANNEL).message((await enqueued).id)).content, 1);
    assert.ok(files().length > 0);
  });

  it('stays kept while it is larger than Redis takes', async (t) => {
    const { redis, link, start, stored, allSent } = await site(t);
    const { hosted, queue } = await start();
    const messages = [0, 'x'.repeat(2_000_000), 2];
    await redis.client.configSet('client-query-buffer-limit', '1mb');
    link.refuse();
    await publishAll(hosted, CHANNEL, messages);
    link.restore();
    const namesSetting = async () => /client-query-buffer-limit.*kept in/.test((await queue.health()).error);
    await until(namesSetting, 'the cause in health');
    await redis.client.configSet('client-query-buffer-limit', '8mb');
    await allSent();
    assert.deepEqual(await stored(), messages);
  });

  it('gives no id while it is larger than Redis takes', async (t) => {
    const { redis, link, start, files, stored, allSent } = await site(t);
    const { queue } = await start({ QUEUE_PUBLISH_TIMEOUT: '5000' });
    const large = 'x'.repeat(2_000_000);
    await redis.client.configSet('client-query-buffer-limit', '1mb');
    link.refuse();
    const enqueued = queue.enqueue(CHANNEL, large);
    const refused = assert.rejects(enqueued, queueError('PUBLISH_TIMEOUT', 'its id is not known'));
    await until(() => files().length > 0, 'it is in the spool');
    link.restore();
    await refused;
    await redis.client.configSet('client-query-buffer-limit', '8mb');
    await allSent();
    assert.deepEqual(await stored(), [large]);
  });

  it('is stored once, in order, when a script gets to only a part of its flush', async (t) => {
    const { redis, link, start, stored, allSent, folder } = await site(t);
    const bounded = { QUEUE_MAX_LEN: '20', QUEUE_OVERFLOW: 'dead-letter' };
    const { hosted } = await start(bounded);
    // Pushing out a few of these uses up a script's budget.
    await publishAll(hosted, CHANNEL, Array(20).fill('x'.repeat(300_000)));
    link.swallowReplies();
    await publishAll(hosted, CHANNEL, range(20));
    await hosted.close();
    assert.ok(!(await stored()).includes(19), 'a part is left');
    const putBack = copyOf(folder);

    await Promise.all(range(3).map(() => start({ url: redis.url, ...bounded })));
    await allSent();
    putBack();
    const { queue } = await start({ url: redis.url, ...bounded });
    await allSent();
    assert.deepEqual([await stored(), (await queue.stats(CHANNEL)).dead], [range(20), 20]);
  });

  it('is sent by a close that reaches Redis, and named by one that does not', async (t) => {
    const { redis, link, start, stored } = await site(t);
    const { hosted, logs } = await start();
    link.refuse();
    for (const number of range(10)) await hosted.publish(CHANNEL, number);
    await hosted.close();
    assert.equal(logged(logs, 'warn', /closes with 10 publishes kept in/).length, 1);

    await (await start({ url: redis.url })).hosted.close();
    assert.deepEqual(await stored(), range(10));
  });

  it('is sent past a damaged file, which is set aside, and a draft, which is removed when old', async (t) => {
    const { redis, link, start, stored, allSent, files, folder } = await site(t);
    const { hosted } = await start();
    link.refuse();
    for (const number of range(3)) await hosted.publish(CHANNEL, number);
    await hosted.close();
    const damaged = files()[1];
    fs.truncateSync(join(folder, damaged), 20);
    for (const draft of ['new.draft', 'old.draft']) fs.writeFileSync(join(folder, draft), '{"chan');
    fs.utimesSync(join(folder, 'old.draft'), 0, 0);

    const { logs } = await start({ url: redis.url });
    await allSent();
    assert.deepEqual(await stored(), [0, 2]);
    assert.deepEqual(files(), [damaged.replace('.json', '.damaged'), 'new.draft']);
    await until(() => logged(logs, 'error', /set aside .* damaged/).length === 1, 'the error');
  });

  it('waits in memory when the storage can not be written', async (t) => {
    const { link, start, stored, folder } = await site(t);
    fs.writeFileSync(join(folder, '..'), 'a file in place of the folder');
    const { hosted, logs } = await start();
    link.refuse();
    const published = hosted.publish(CHANNEL, 0);
    await until(() => logged(logs, 'error', /wait in memory: can not keep publishes in/)[0], 'the error');
    link.restore();
    await published;
    assert.deepEqual(await stored(), [0]);
  });

  it('does not stand behind an enqueue, which gets its id once Redis is back', async (t) => {
    const { redis, link, start, stored } = await site(t);
    const { hosted, queue } = await start();
    link.refuse();
    const enqueued = queue.enqueue(CHANNEL, 0);
    await hosted.publish(CHANNEL, 1);
    link.restore();
    const result = await enqueued;
    const [{ id }] = await redis.client.xRange(CHANNEL, '-', '+');
    assert.deepEqual([result, await stored()], [{ id, duplicate: false }, [0, 1]]);
  });

  it('is kept by a stop that waits for Redis once, though the host drains and then closes', async (t) => {
    const { link, start, files } = await site(t);
    const { hosted, queue, logs } = await start();
    const handled = gate();
    hosted.subscribe(CHANNEL, { process: () => (link.refuse(), handled.open()) });
    await hosted.publish(CHANNEL, 'its outcome can not be written');
    await handled.opened;
    await Promise.all([hosted.publish('other', 0), queue.drain()]);

    const [closing, kept] = [performance.now(), files().length];
    await Promise.all([hosted.publish('other', 1), hosted.close()]);
    assert.ok(performance.now() - closing < STOP_STALL_TIMEOUT_MS, 'no second wait');
    assert.deepEqual([files().length - kept, logged(logs, 'warn', /1 outcome unwritten/).length], [1, 1]);
  });

  it('works after a restart in which Redis is silent, as do subscriptions', async (t) => {
    const { link, start } = await site(t);
    const first = await start();
    await first.hosted.close();
    link.stall();
    const { hosted } = await start({ restarting: first });
    const received = [];
    hosted.subscribe(CHANNEL, { process: (message) => received.push(message) });
    await hosted.publish(CHANNEL, 'kept');
    link.restore();
    await until(() => received.length > 0, 'the message');
    assert.deepEqual(received, ['kept']);
  });
});
