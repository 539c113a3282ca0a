// The manual's samples in other languages, and the keys that it names.
import assert from 'node:assert/strict';
import { execFile, spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { nodesOf } from '../docs/pages.mjs';
import { recordTyped, untilAttempts } from '../support/handlers.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { findTool } from '../support/tools.mjs';

const onPage = (type) => nodesOf(type).filter(({ file }) => file === 'docs/inbox.md');
const hasClient = (python) => spawnSync(python, ['-c', 'import redis']).status === 0;

const PYTHON = findTool('PYTHON', ['python3', '/usr/bin/python3'], hasClient);
const REDIS_CLI = findTool('REDIS_CLI', [
  'redis-cli',
  `${dirname(process.env.REDIS_SERVER ?? '')}/redis-cli`,
]);

for (const [lang, tool, program] of [
  ['python', PYTHON, PYTHON.path],
  ['sh', REDIS_CLI, '/bin/sh'],
]) {
  test(`the ${lang} sample publishes a grouped message`, tool, async (t) => {
    const { url } = await redisForTest(t);
    const attempts = recordTyped((await connectQueue(t, { url })).channel('mail'));
    const { value } = onPage('code').find((block) => block.lang === lang);
    const env = { PATH: dirname(tool.path), QUEUE_ADAPTER_REDIS_URL: url };
    await promisify(execFile)(program, ['-c', value], { env });
    await untilAttempts(attempts, 1);
    const [{ message, context }] = attempts;
    assert.deepEqual(
      [message, context.group, context.queueOptions],
      [{ to: 'ops@example.com' }, 'acme', { maxRetries: 3 }],
    );
  });
}

for (const [name, prefix, key] of [
  ['mail', 'app:', 'app:{app:mail}:inbox'],
  ['{shop}mail', undefined, '{shop}mail::inbox'],
]) {
  test(`the inbox of ${name} under the prefix ${prefix} is ${key}`, async (t) => {
    assert.ok(onPage('inlineCode').some(({ value }) => value === key));
    const { url, client } = await redisForTest(t);
    const queue = await connectQueue(t, { url, prefix });
    await client.xAdd(key, '*', { content: '1' });
    await client.xAdd(key.replaceAll('mail', 'chat'), '*', { text: "another application's" });
    assert.deepEqual(await queue.channels(), [name]);
    await untilAttempts(recordTyped(queue.channel(name)), 1);
  });
}
