// Runs an hourly retry on a private server, reports on that server, and then ends in the way that it is told.
import { readFileSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { mock } from 'node:test';

const [ending, faking] = process.argv.slice(2);

if (faking === 'mock') mock.timers.enable({ now: 0 });
if (faking === 'globals') {
  // As the library behind Jest's and Vitest's fake timers does, with all that it can fake.
  const never = () => ({ ref() {}, unref() {} });
  Object.assign(globalThis, {
    setTimeout: never,
    setInterval: never,
    setImmediate: never,
    queueMicrotask: never,
  });
  Object.assign(process, { nextTick: never, hrtime: Object.assign(() => [0, 0], { bigint: () => 0n }) });
  Date.now = performance.now = () => 0;
}

const { startTestQueue } = await import('digiforce-plugin-queue-adapter-redis/testing');
const { queue, advance, stop, url } = await startTestQueue({ url: process.env.TEST_URL });

const [mail, seen] = [
  queue.channel('mail', { maxRetries: 2, backoff: { type: 'fixed', delay: 3_600_000 } }),
  [],
];
mail.subscribe({
  process(_, { retried }) {
    seen.push(retried < 2 ? 'failed' : 'done');
    if (retried < 2) throw new Error('not yet');
  },
});
await mail.publish('hello');
await advance(2 * 3_600_000);
await queue.settled();

// The server's log tells the id of its process.
const folder = dirname(decodeURIComponent(new URL(url).pathname));
const pid = Number(/^(\d+):M /m.exec(readFileSync(`${folder}/log`, 'utf8'))[1]);
writeSync(1, `${JSON.stringify({ seen, pid, folder })}\n`);

if (ending === 'stop') await stop();
if (ending === 'close') await queue.close();
if (ending === 'exit') process.exit(0);
