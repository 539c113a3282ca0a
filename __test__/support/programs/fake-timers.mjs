// Stops every timer and clock that a test can replace, before or after the package is loaded, and uses the queue.
import { writeSync } from 'node:fs';
import { mock } from 'node:test';

const [url, channel, when] = process.argv.slice(2);
const print = (line) => writeSync(1, `${line}\n`);

function fake() {
  mock.timers.enable();
  mock.method(performance, 'now', () => 0);
  globalThis.queueMicrotask = process.nextTick = () => {};
  process.hrtime = Object.assign(() => [0, 0], { bigint: () => 0n });
}

if (when === 'before') fake();
const { RedisQueueAdapter } = await import('digiforce-plugin-queue-adapter-redis');
if (when === 'after') fake();

const queue = new RedisQueueAdapter({ url, logger: {} });
await queue.connect();
await Promise.all(Array.from({ length: 2000 }, () => queue.publish(channel, 'quick')));
await queue.publish(channel, 'hangs', { timeout: 20 });
const reason = await new Promise((resolve) => {
  queue.subscribe(channel, {
    process: (message, { signal }) =>
      message === 'hangs' &&
      new Promise(() => {
        // On a busy machine the timeout may have passed already.
        if (signal.aborted) resolve(signal.reason);
        signal.addEventListener('abort', () => resolve(signal.reason));
      }),
  });
});
print(reason.name);
await queue.close({ timeout: 10 });
print('closed');
