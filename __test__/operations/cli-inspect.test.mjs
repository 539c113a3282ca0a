import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { freePort } from '../../scripts/redis.mjs';
import { COMMAND, expectExit, runJson, startCommand } from '../support/command.mjs';
import { countsOf } from '../support/inspect.mjs';
import { idsOf, range } from '../support/lists.mjs';
import { startProgram } from '../support/processes.mjs';
import { connectQueue, publishAll } from '../support/queue.mjs';
import { addEntry, GROUP, redisForFile, redisForTest, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, makeDeadLetters } from '../support/states.mjs';
import { STEERING_CHARACTER, STEERING_TEXT } from '../support/steering.mjs';
import { until } from '../support/wait.mjs';

const { url, client } = await redisForFile();

describe('stats and pending', { concurrency: 2 }, () => {
  test('stats shows every channel, as a table or as JSON', async (t) => {
    const redis = await redisForTest(t);
    const at = { url: redis.url };
    assert.equal((await expectExit(0, ['stats'], at)).stdout, 'No channels.\n');
    await makeDeadLetters(redis.url, 'mail', [1]);
    await addAsOriginal(redis.client, 'mail', 7);
    await holdAsOriginal(redis.client, 'mail', 'old-instance', 3);
    const queue = await connectQueue(t, at);
    await publishAll(queue, 'mail', range(2), { delay: 3_600_000 });
    await queue.pause('audit');

    const { stdout } = await expectExit(0, ['stats', '--url', redis.url], { url });
    assert.match(
      stdout,
      /^CHANNEL +WAITING +ACTIVE +DELAYED +PARKED +DEAD.*\naudit .*paused\nmail +4 +3 +2 +0 +1 /,
    );
    assert.match((await expectExit(0, ['stats', 'mail'], at)).stdout, /^old-instance +3 /m);
    const stats = await runJson(['stats'], at);
    assert.deepEqual(countsOf(stats.mail), { waiting: 4, active: 3, delayed: 2, dead: 1 });
    assert.equal(stats.audit.paused, true);
  });

  test('stats says until when a channel rests, and why', async (t) => {
    const jobs = (await connectQueue(t, { url })).channel(uniqueChannel());
    await jobs.publish(1);
    jobs.subscribe({ process: () => Promise.reject(new RetryLater(3_600_000, { scope: 'channel' })) });
    const rest = await until(async () => (await jobs.stats()).rest, 'the rest');
    await jobs.pause();

    const { stdout } = await expectExit(0, ['stats', jobs.name], { url });
    assert.ok(
      stdout.includes(` paused, resting until ${new Date(rest.until).toISOString()} (retryLater)\n`),
      stdout,
    );
    assert.deepEqual((await runJson(['stats', jobs.name], { url }))[jobs.name].rest, rest);
  });

  test('stats --watch follows changes, rides out an outage, and ends on Ctrl-C', async (t) => {
    const redis = await redisForTest(t);
    const watch = startCommand(t, ['stats', 'mail', '--watch', '--json'], { url: redis.url });
    const untilWaiting = (count) => {
      const latest = () => JSON.parse(watch.stdout.split('\n').at(-2) ?? '{}').mail?.waiting;
      return until(() => latest() === count, `a line with ${count} waiting`);
    };
    await untilWaiting(0);
    await redis.stop('SIGKILL');
    await until(() => /refused/i.test(watch.stderr), 'a word of the outage');
    await redis.start();
    await addAsOriginal(redis.client, 'mail', 2);
    await untilWaiting(2);
    watch.child.kill('SIGINT');
    assert.equal((await watch.ended).signal, 'SIGINT');
  });

  test('stats --watch ends quietly when its reader has gone', async (t) => {
    const watch = startCommand(t, ['stats', 'mail', '--watch'], { url });
    await until(() => watch.stdout !== '', 'the first table');
    watch.child.stdout.destroy();
    const { code, stderr } = await watch.ended;
    assert.deepEqual([code, stderr], [0, '']);
  });

  test('pending pages, and says how to go on', async () => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 3);
    await holdAsOriginal(client, channel, 'old-instance', 3);
    const { stdout, stderr } = await expectExit(0, ['pending', channel, '--limit', '2'], { url });
    assert.match(stdout, new RegExp(`^${ids[1]} .* old-instance +1 `, 'm'));
    assert.match(stderr, new RegExp(`--after ${ids[1]}`));
    assert.deepEqual(idsOf(await runJson(['pending', channel, '--after', ids[1]], { url })), [ids[2]]);
  });
});

describe('dead list and dead show', { concurrency: 2 }, () => {
  test('list has the error, and show has the payload and the stack', async () => {
    const channel = uniqueChannel();
    const letters = await makeDeadLetters(
      url,
      channel,
      [{ to: 'a' }, { to: 'b' }],
      () => new Error('550 no'),
    );
    const list = await expectExit(0, ['dead', 'list', channel], { url });
    assert.match(
      list.stdout,
      new RegExp(`^${letters[1].messageId} +${letters[1].id} .*failed .*550 no$`, 'm'),
    );
    assert.deepEqual(await runJson(['dead', 'list', channel], { url }), letters);

    const shown = await expectExit(0, ['dead', 'show', channel, letters[1].id], { url });
    assert.match(shown.stdout, /\{"to":"b"\}\n[^]*at .*cli-inspect\.test/);
    const all = await expectExit(0, ['dead', 'show', channel, '--all', '--json'], { url });
    const lines = all.stdout.trimEnd().split('\n').map(JSON.parse);
    assert.deepEqual(
      lines,
      letters.map((letter, at) => ({ ...letter, options: { ...lines[at].options } })),
    );
    assert.match((await expectExit(1, ['dead', 'show', channel, '1-1'], { url })).stderr, /no dead letter/);
  });

  test('a huge payload is cut short for people, and whole for scripts', async () => {
    const channel = uniqueChannel();
    const [{ id, content }] = await makeDeadLetters(url, channel, ['x'.repeat(1_100_000)]);
    const { stdout } = await expectExit(0, ['dead', 'show', channel, id], { url });
    assert.ok(stdout.length < 20_000);
    assert.match(stdout, /x….*--json/);
    assert.equal((await runJson(['dead', 'show', channel, id], { url })).content, content);
  });
});

describe('every command', { concurrency: 2 }, () => {
  test('leads with the messageId', async () => {
    const channel = uniqueChannel();
    const [{ id, messageId }] = await makeDeadLetters(url, channel, [1]);
    await addEntry(client, channel, { content: '1', options: '{}', messageId: '7-7' });
    await holdAsOriginal(client, channel, 'holder', 1);
    await expectExit(0, ['publish', channel, '--delay', '3600000'], { url, input: '1' });
    const [delayed] = await runJson(['delayed', 'list', channel], { url });

    for (const [args, start] of [
      [['pending', channel], '^MESSAGE ID +ID .*\n7-7 '],
      [['dead', 'list', channel], `^MESSAGE ID +ID .*\n${messageId} `],
      [['delayed', 'list', channel], `^MESSAGE ID +ID .*\n${delayed.messageId} `],
      [['dead', 'show', channel, id], `^message id +${messageId}\nid +${id}\n`],
    ]) {
      assert.match((await expectExit(0, args, { url })).stdout, new RegExp(start));
    }
  });

  test('refuses a channel that does not exist, with the nearest name', async (t) => {
    const redis = await redisForTest(t);
    const at = { url: redis.url, input: '1' };
    for (const channel of ['mail', 'audit', 'main.workflow']) await addAsOriginal(redis.client, channel, 1);

    for (const line of [
      'stats audit mial',
      'stats mial --json',
      'stats mial --watch',
      'pending mial',
      'requeue mial 1-1',
      'dead list mial',
      'dead show mial --all',
      'dead replay mial --all',
      'dead purge mial --all --yes',
      'delayed list mial',
      'delayed run mial --all',
      'delayed remove mial --all --yes',
      'resume mial',
    ]) {
      const { stdout, stderr } = await expectExit(2, line.split(' '), at);
      assert.deepEqual([stdout, stderr], ['', 'error: there is no channel "mial"; did you mean "mail"?\n']);
    }
    assert.match((await expectExit(2, ['stats', 'workflow'], at)).stderr, /mean "main\.workflow"/);
    assert.match((await expectExit(2, ['stats', 'zzz'], at)).stderr, /"zzz"; `stats` lists/);
  });

  test('that may come before first use minds only a slip of the hand', async (t) => {
    const redis = await redisForTest(t);
    const at = { url: redis.url, input: '1' };
    assert.equal((await expectExit(0, ['publish', 'mail'], at)).stderr, '');
    assert.match((await expectExit(0, ['publish', 'mial'], at)).stderr, /^warning: .*mean "mail"/);
    await expectExit(0, ['publish', 'audit', '--delay', '3600000'], at);
    assert.match((await expectExit(2, ['pause', 'audti'], at)).stderr, /mean "audit".*--new/);
    assert.deepEqual(await redis.client.keys('*audti*'), []);
    await expectExit(0, ['pause', 'audti', '--new'], at);
    await expectExit(0, ['pause', 'audit2'], at);

    const stats = await runJson(['stats', 'mial', 'audit', 'audti'], at);
    assert.deepEqual([stats.mial.waiting, stats.audit.delayed, stats.audti.paused], [1, 1, true]);
  });

  test('keeps names, errors and payloads from steering the terminal', async (t) => {
    const redis = await redisForTest(t);
    const channel = STEERING_TEXT;
    const [{ id }] = await makeDeadLetters(
      redis.url,
      channel,
      [STEERING_TEXT],
      () => new Error(STEERING_TEXT),
    );
    await (await connectQueue(t, { url: redis.url })).publish(channel, STEERING_TEXT, { delay: 3_600_000 });
    await addEntry(redis.client, channel, { content: '1', options: '{}', messageId: STEERING_TEXT });
    await holdAsOriginal(redis.client, channel, STEERING_TEXT, 1);

    for (const [code, ...args] of [
      [0, 'pause', channel],
      [0, 'stats', channel],
      [0, 'stats', '--json'],
      [0, 'pending', channel],
      [0, 'dead', 'list', channel],
      [0, 'dead', 'show', channel, id],
      [0, 'delayed', 'list', channel],
      [0, 'doctor'],
      [2, 'dead', 'purge', channel, '--all'],
      [1, 'status', channel, `${STEERING_TEXT}s`],
      [2, 'stats', `${channel}s`],
      [2, 'publish', 'mail', STEERING_TEXT],
      [2, STEERING_TEXT],
    ]) {
      const { stdout, stderr } = await expectExit(code, args, { url: redis.url });
      assert.doesNotMatch(stdout + stderr, STEERING_CHARACTER, args[0]);
      assert.match(stdout + stderr, /a.*\[2J/, args[0]);
    }
    assert.deepEqual(
      (await runJson(['dead', 'show', channel, id], { url: redis.url })).content,
      STEERING_TEXT,
    );
  });

  test('ends with 2 on wrong usage, and names what is wrong', async () => {
    for (const [args, cause, options = { url }] of [
      [[], /Usage/],
      [['stat'], /stats/],
      [['stats'], /--url.*QUEUE_ADAPTER_REDIS_URL/, {}],
      [['stats', '--url', 'localhost:6379'], /redis:\/\//],
      [['stats'], /QUEUE_MAX_LEN/, { url, env: { QUEUE_MAX_LEN: 'many' } }],
      [['pending', 'mail', '--limit', '0'], /--limit/],
      [['dead', 'replay', 'mail'], /IDS|--all/],
      [['dead', 'replay', 'mail', '1-1', '--all'], /--all/],
      [['pause', ''], /channel/],
    ]) {
      const { stdout, stderr } = await expectExit(2, args, options);
      assert.match(stderr, cause);
      assert.equal(stdout, '');
    }
  });

  const skip = process.platform !== 'linux' && '/dev/full is a device of Linux';
  test('ends with 1 when its output can not be written', { skip }, async () => {
    const channel = uniqueChannel();
    await makeDeadLetters(url, channel, [1]);
    for (const flags of ['', '--json']) {
      const line = `"$COMMAND" dead show ${channel} --all ${flags} > /dev/full`;
      const { code, stderr } = await startProgram('sh', ['-c', line], { url, env: { COMMAND } }).ended;
      assert.deepEqual([code, /No space left/.test(stderr)], [1, true], stderr);
    }
  });

  test('ends with 3 when Redis is away or refuses, and never prints a password', async (t) => {
    const { port } = await redisForTest(t, { password: 'right' });
    const [refusing, away] = [port, await freePort()].map((at) => `redis://:hunter2@127.0.0.1:${at}`);
    for (const [code, args, cause] of [
      [3, ['stats', '--url', refusing], /password/i],
      [3, ['doctor', '--url', away], /refused/i],
      [2, ['stats', refusing], /--url/],
      [2, ['doctor', refusing], /unexpected/],
      [2, ['stats', 'unix://:hunter2@/run/redis.sock'], /--url/],
      [2, ['publish', 'mail', refusing], /--url/],
      [2, ['dead', 'replay', 'mail', refusing], /--url/],
      [2, ['delayed', 'run', 'mail', refusing], /--url/],
      [2, ['requeue', 'mail', refusing], /--url/],
      [2, ['pending', 'mail', '--after', refusing], /--url/],
      [2, ['dashboard', '--host', refusing], /--url/],
    ]) {
      const { stdout, stderr } = await expectExit(code, args, { url });
      assert.match(stderr, cause);
      assert.doesNotMatch(stdout + stderr, /hunter2/, args.join(' '));
    }
  });
});

describe('doctor', { concurrency: 2 }, () => {
  async function diagnose(code, redisUrl) {
    const findings = JSON.parse((await expectExit(code, ['doctor', '--json'], { url: redisUrl })).stdout);
    return Object.fromEntries(findings.map(({ check, ...finding }) => [check, finding]));
  }

  test('finds nothing wrong with a sound server, and writes nothing', async (t) => {
    const redis = await redisForTest(t, { args: ['--appendonly', 'yes'] });
    const findings = await diagnose(0, redis.url);
    assert.deepEqual(
      Object.entries(findings).map(([check, { status }]) => `${check} ${status}`),
      ['version ok', 'persistence ok', 'eviction ok', 'permissions ok', 'stranded ok'],
    );
    assert.deepEqual(await redis.client.keys('*'), []);
  });

  test('names each fault with its remedy', async (t) => {
    const redis = await redisForTest(t, { args: ['--maxmemory-policy', 'allkeys-lru'] });
    const [id] = await addAsOriginal(redis.client, 'mail', 1);
    await holdAsOriginal(redis.client, 'mail', 'gone', 1);
    await redis.client.sendCommand(['XCLAIM', 'mail', GROUP, 'gone', '0', id, 'IDLE', '120000']);

    const { persistence, eviction, stranded } = await diagnose(1, redis.url);
    assert.match(persistence.remedy, /appendonly yes/);
    assert.deepEqual([eviction.status, eviction.remedy], ['problem', 'set maxmemory-policy noeviction']);
    assert.match(`${stranded.detail} ${stranded.remedy}`, /mail: consumer gone holds 1 message.*requeue/);
    assert.match(
      (await expectExit(1, ['doctor'], { url: redis.url })).stdout,
      /PROBLEM +eviction.*\n.*noeviction/,
    );
  });

  test('accepts a policy that evicts only keys with a time to live', async (t) => {
    const redis = await redisForTest(t, { args: ['--maxmemory-policy', 'volatile-lru'] });
    const { eviction } = await diagnose(0, redis.url);
    assert.deepEqual([eviction.status, eviction.detail], ['ok', 'volatile-lru']);
  });

  test("names the commands that the user's ACL lacks", async (t) => {
    const redis = await redisForTest(t);
    for (const command of ['xclaim', 'zscore', 'zrevrangebylex']) {
      await redis.client.sendCommand(`ACL SETUSER app on >secret ~* &* +@all -${command}`.split(' '));
      const { permissions } = await diagnose(1, `redis://app:secret@127.0.0.1:${redis.port}`);
      assert.deepEqual(
        [permissions.status, permissions.remedy],
        ['problem', `ACL SETUSER <user> +${command}`],
      );
    }
  });
});
