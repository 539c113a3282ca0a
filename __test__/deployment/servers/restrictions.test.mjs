import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { runCommand } from '../../support/command.mjs';
import { messagesOf, record } from '../../support/handlers.mjs';
import { untilNoMessages } from '../../support/inspect.mjs';
import { range } from '../../support/lists.mjs';
import { logged } from '../../support/logs.mjs';
import { linesSoFar, monitorLines } from '../../support/monitor.mjs';
import { connectQueue, publishAll, queueError } from '../../support/queue.mjs';
import { redisForTest } from '../../support/redis.mjs';
import { until } from '../../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';
import { roundTrip } from './connecting.mjs';

const FORBIDDEN_WHEN_MANAGED = [
  'CONFIG',
  'INFO',
  'CLIENT',
  'WAIT',
  'KEYS',
  'FUNCTION',
  'FCALL',
  'SCRIPT',
  'COMMAND',
];
const MOST_ARGUMENTS = 3999;

/** A server, and the `url` of a user who may do everything but what `rules` take away. */
async function serverWithout(t, ...rules) {
  const { client, port } = await redisForTest(t);
  await client.sendCommand([
    'ACL',
    'SETUSER',
    'app',
    'on',
    '>hunter2',
    'allkeys',
    'allchannels',
    '+@all',
    ...rules,
  ]);
  return { client, url: `redis://app:hunter2@127.0.0.1:${port}` };
}

describe('a server that forbids much', { concurrency: true }, () => {
  test(
    'offers every feature without pub/sub and the commands that managed services remove',
    { concurrency: true },
    async (t) => {
      const { url, client } = await redisForTest(t, {
        args: FORBIDDEN_WHEN_MANAGED.flatMap((name) => ['--rename-command', name, '']),
      });
      await client.sendCommand([
        'ACL',
        'SETUSER',
        'deaf',
        'on',
        '>secret',
        'allkeys',
        '+@all',
        '-@pubsub',
        'resetchannels',
      ]);
      await exerciseEveryFeature(t, url.replace('://', '://deaf:secret@'));
      const { code, stdout } = await runCommand(['doctor'], { url });
      assert.equal(code, 0, stdout);
    },
  );

  test('is told by the doctor which of the needed commands it lacks', async (t) => {
    const { url } = await redisForTest(t, {
      args: ['XCLAIM', 'SUBSCRIBE'].flatMap((name) => ['--rename-command', name, '']),
    });
    const { code, stdout } = await runCommand(['doctor'], { url });
    assert.deepEqual([code, /lacks XCLAIM, SUBSCRIBE$/m.test(stdout)], [1, true], stdout);
  });

  test("keeps to managed services' limits on arguments, and on what a script may do", async (t) => {
    const { url, client } = await redisForTest(t);
    const lines = await monitorLines(t, url);
    const queue = await connectQueue(t, { url, maxLen: 1, overflow: 'dead-letter', readAhead: 10_000 });
    const dedupe = (key) => ({ dedupe: { key: String(key), ttl: 60_000 } });
    const many = range(MOST_ARGUMENTS + 200);
    await Promise.all(many.map((number) => queue.publish('bulk', number, dedupe(number))));
    const ids = many.map((number) => `1-${number}`);
    await Promise.all([
      queue.requeue('bulk', ids),
      queue.purge('bulk', ids),
      queue.removeDelayed('bulk', ids),
    ]);
    const roomy = await connectQueue(t, { url, readAhead: 10_000 });
    await roomy.replay('bulk', { all: true });
    // Each has two arguments.
    await publishAll(roomy, 'bulk', many.slice(many.length / 2));
    record(roomy, 'bulk', { concurrency: 0 });
    await untilNoMessages(roomy, 'bulk');
    await roomy.publish('last', 'done');
    const commands = await linesSoFar(client, lines);

    const longest = commands.reduce((most, line) => Math.max(most, line.split('" "').length), 0);
    assert.ok(longest <= MOST_ARGUMENTS, `a command has ${longest} arguments`);
    assert.deepEqual(
      commands.filter((line) => /lua\] "TIME"/i.test(line)),
      [],
    );
  });
});

describe('a missing permission', { concurrency: true }, () => {
  for (const command of ['evalsha', 'xadd']) {
    test(`to run ${command} rejects a publish, naming the command where the server does`, async (t) => {
      const { url } = await serverWithout(t, `-${command}`);
      const queue = await connectQueue(t, { url });
      const named = new RegExp(`${command}|can't run this command`, 'i');
      await assert.rejects(queue.publish('mail', 'hello'), queueError('PERMISSION_DENIED', named));
    });
  }

  test('to wait for replicas rejects a publish that needs it', async (t) => {
    const { url } = await serverWithout(t, '-wait');
    await roundTrip(t, { url });
    const queue = await connectQueue(t, { url, waitReplicas: 1 });
    await assert.rejects(queue.publish('mail', 'hello'), queueError('PERMISSION_DENIED', /wait/i));
  });

  test('to hear notifications is logged, and not taken for an outage', async (t) => {
    const queue = await connectQueue(t, { url: (await serverWithout(t, 'resetchannels')).url });
    record(queue, 'mail');
    await until(() => logged(queue.logs, 'debug', /no notifications.*permission/).length > 0, 'it is logged');
  });

  test('to wait for replicas is named by the doctor when it is needed', async (t) => {
    const { url } = await serverWithout(t, '-wait');
    assert.equal((await runCommand(['doctor'], { url })).code, 0);
    const { code, stdout } = await runCommand(['doctor'], { url, env: { QUEUE_WAIT_REPLICAS: '1' } });
    assert.deepEqual([code, /lacks \+wait/.test(stdout)], [1, true], stdout);
  });

  test('to read is logged and shows in health, and reading begins once it is granted', async (t) => {
    const { url, client } = await serverWithout(t, '-xreadgroup');
    const queue = await connectQueue(t, { url });
    const attempts = record(queue, 'mail');
    await queue.publish('mail', 'hello');
    const complaints = () =>
      ['warn', 'error'].flatMap((level) => logged(queue.logs, level, /permission.*xreadgroup/i));
    await until(() => complaints().length > 0, 'the refusal is logged');
    const { status, error } = await queue.health();
    assert.equal(status, 'degraded');
    assert.match(error, /xreadgroup/i);

    await client.sendCommand(['ACL', 'SETUSER', 'app', '+xreadgroup']);
    await until(() => attempts.length > 0, 'the message arrives');
    assert.deepEqual(messagesOf(attempts), ['hello']);
    assert.equal(complaints().length, 1);
  });

  test('ends the command with its exit code for a refusal', async (t) => {
    const { url, client } = await serverWithout(t, '-@scripting');
    await client.xAdd('mail', '*', { content: '1' });
    const { code, stderr } = await runCommand(['stats', 'mail'], { url });
    assert.equal(code, 3);
    assert.match(stderr, /permission.*eval/is);
    assert.doesNotMatch(stderr, /hunter2/);
  });
});
