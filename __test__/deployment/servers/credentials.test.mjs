import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { execFileSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { record, untilAttempts } from '../../support/handlers.mjs';
import { range } from '../../support/lists.mjs';
import { logged } from '../../support/logs.mjs';
import { connectQueue, createQueue, queueError } from '../../support/queue.mjs';
import { redisForFile, serverConnections, uniqueChannel } from '../../support/redis.mjs';
import { gate, until } from '../../support/wait.mjs';
import { bothReach } from './control.mjs';
import { refused } from './connecting.mjs';

const { url, port, client } = await redisForFile({ password: 'hunter2' });

/** A user whose token can expire. */
async function createUser() {
  const username = uniqueChannel('user');
  const user = {
    username,
    password: 'hunter2-0',
    disconnect: () => client.sendCommand(['CLIENT', 'KILL', 'USER', username]),
    connections: async () => (await serverConnections(client)).filter((each) => each.user === username),
    async expire() {
      user.password += '0';
      await client.sendCommand(['ACL', 'SETUSER', username, 'resetpass', `>${user.password}`]);
      await user.disconnect();
    },
  };
  await client.sendCommand(['ACL', 'SETUSER', username, 'on', `>${user.password}`, '~*', '&*', '+@all']);
  return user;
}

const untilListening = (user) =>
  until(async () => (await user.connections()).some(({ sub }) => sub === '1'), 'notices are heard');

describe('the credentials callback', { concurrency: true }, () => {
  test('gives each connection its token, and a new one when that has expired', async (t) => {
    const user = await createUser();
    const { queue, channel } = await bothReach(t, { url, credentials: async () => user });
    await untilListening(user);
    await user.expire();
    await queue.publish(channel, 'again');
    await untilListening(user);
    await until(async () => (await client.xLen(channel)) === 0, 'the message is done');
  });

  test("may leave the user's name to the URL", async (t) => {
    const { username, password } = await createUser();
    for (const login of [username, `${username}:outdated`])
      await connectQueue(t, { url: `redis://${login}@127.0.0.1:${port}`, credentials: () => ({ password }) });
  });

  test('is called once for many dials, in a clean async context', async (t) => {
    const [user, storage, contexts, answering] = [await createUser(), new AsyncLocalStorage(), [], gate()];
    const credentials = async () => {
      if (contexts.push(storage.getStore()) > 1) await answering.opened;
      return user;
    };
    const queue = await storage.run('request', () => connectQueue(t, { url, credentials }));
    for (const index of range(10)) record(queue, `${user.username}-${index}`);
    await until(async () => (await user.connections()).length > 11, 'all have logged in');
    assert.deepEqual(contexts, [undefined, undefined]);
    answering.open();
  });

  test('is waited for when it is slow and its last answer has expired', async (t) => {
    const user = await createUser();
    const queue = await connectQueue(t, { url, credentials: () => sleep(600, user) });
    await user.expire();
    assert.equal((await queue.stats(user.username)).waiting, 0);
  });

  test('is stood in for by its last answer when it fails, with a warning that hides that answer', async (t) => {
    const user = await createUser();
    let answer = async () => user;
    const queue = await connectQueue(t, { url, credentials: () => answer() });
    answer = () => Promise.reject(new Error(`can not renew ${user.password}`));
    // A failure that comes late is not waited for, and so not seen.
    await until(async () => {
      await user.disconnect();
      await queue.stats(user.username);
      return logged(queue.logs, 'warn', /last credentials.*can not renew \*\*\*$/).length > 0;
    }, 'the warning');
    await user.expire();
    await assert.rejects(queue.stats(user.username), queueError('AUTH_FAILED', /callback threw/));
  });

  for (const [what, credentials, cause] of [
    ['throws', () => JSON.parse('no vault'), /callback threw .*no vault/],
    [
      'rejects with a token',
      () => Promise.reject(new Error(`bad ${'hunter2'.repeat(9)}`)),
      /callback threw .*bad \*\*\*/,
    ],
    ['never answers', () => new Promise(() => {}), /callback gave no answer in 10000 ms/],
    ['gives nothing', () => {}, /callback must give \{ username, password \}/],
    ['gives a string', () => 'hunter2', /callback must give/],
    ['gives a number as the name', () => ({ username: 1, password: 'hunter2' }), /callback must give/],
    ['gives a wrong password', () => ({ password: 'hunter2!' }), /callback's answer is refused/],
  ]) {
    test(`fails connect, without the secret, when it ${what}`, async (t) => {
      assert.doesNotMatch(
        await refused(t, { url, credentials }, queueError('AUTH_FAILED', cause)),
        /hunter2/,
      );
    });
  }

  test('must be a function', (t) => {
    const isClear = queueError('INVALID_OPTION', /credentials must be a function/, /^(?!.*hunter2)/s);
    assert.throws(() => createQueue(t, { url, credentials: { password: 'hunter2' } }), isClear);
  });
});

test('leases are renewed over a new connection while the event loop, and so the callback, is blocked', async (t) => {
  const [user, channel, running] = [await createUser(), uniqueChannel(), gate()];
  const queue = await connectQueue(t, { url, lease: 1000, credentials: () => user });
  const attempts = record(queue, channel, { process: () => running.opened });
  await queue.publish(channel, 'long');
  await untilAttempts(attempts, 1);
  // It ends when the entry has been renewed since the connections were closed, or fails.
  const watcher = `
    const client = await require('redis').createClient({ url: '${url}', password: 'hunter2' }).connect();
    await client.sendCommand(['CLIENT', 'KILL', 'USER', '${user.username}']);
    const idle = async () => (await client.sendCommand(['XPENDING', '${channel}', 'DIGIFORCE_APP', '-', '+', '1']))[0][2];
    for (let before = 0, now; (now = await idle()) >= before; before = now) await require('timers/promises').setTimeout(20);
    client.destroy();`;
  execFileSync(process.execPath, ['-e', `(async () => {${watcher}})()`], { timeout: 20_000 });
  running.open();
  await until(async () => (await client.xLen(channel)) === 0, 'the message is done');
  assert.deepEqual([attempts.length, attempts[0].context.signal.aborted], [1, false]);
});
