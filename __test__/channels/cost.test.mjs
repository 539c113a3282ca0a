import assert from 'node:assert/strict';
import { it } from 'node:test';
import { range } from '../support/lists.mjs';
import { linesSoFar, monitorLines, requestsWith } from '../support/monitor.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, queueError } from '../support/queue.mjs';
import { redisForTest, serverConnections } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';

it("a plain message runs the same commands through a typed channel as through the host's interface", async (t) => {
  const { url, client } = await redisForTest(t);
  const queue = await connectQueue(t, { url });
  const lines = await monitorLines(t, url);

  /** The commands, with their keys, of the scripts that store and acknowledge a message. */
  async function commandsOf(name, jobs) {
    let hasRun = false;
    await jobs.publish('payload');
    jobs.subscribe({ process: () => void (hasRun = true) });
    await until(async () => hasRun && (await client.xLen(name)) === 0, 'the message is done');
    const scripts = requestsWith(new RegExp(`^X(ADD|ACK) ${name}$`), await linesSoFar(client, lines));
    return scripts.map((commands) => commands.map((command) => command.replace(name, '')));
  }

  const host = await commandsOf('by-host', {
    publish: (message) => queue.publish('by-host', message),
    subscribe: (event) => queue.subscribe('by-host', event),
  });
  assert.deepEqual(await commandsOf('by-type', queue.channel('by-type')), host);
  assert.deepEqual(host.at(-1), ['XACK ', 'XDEL ']);
  assert.doesNotMatch(host.flat().join('\n'), /queue-(records|bodies|outcomes|names|lines)/);
});

it('thousands of waiters open no more connections than one does', async (t) => {
  const { url, client } = await redisForTest(t);
  const proxy = await proxyForTest(t, url);
  const [waiter, worker] = [await connectQueue(t, { url: proxy.url }), await connectQueue(t, { url })];
  const jobs = waiter.channel('jobs', { keep: 60_000 });
  const held = gate();
  const process = (number) => (number === 0 ? 'ready' : held.opened.then(() => -number));
  worker.channel('jobs').subscribe({ concurrency: 500, process });
  assert.equal(await jobs.result((await jobs.publish(0)).id), 'ready');
  const listeners = async () => (await serverConnections(client)).filter(({ sub }) => sub !== '0').length;
  await until(async () => (await listeners()) === 2, 'both adapters listen');
  const before = proxy.accepted;

  const numbers = range(2100).map((at) => at + 1);
  const published = await Promise.all(numbers.map((number) => jobs.publish(number)));
  const results = Promise.all(published.map(({ id }) => jobs.result(id)));
  // Its look at Redis comes after theirs.
  await assert.rejects(jobs.result('nobody'), queueError('NOT_FOUND'));
  held.open();
  assert.deepEqual(
    await results,
    numbers.map((number) => -number),
  );
  assert.equal(proxy.accepted, before);
});
