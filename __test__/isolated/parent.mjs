// A program that publishes to an isolated handler, prints how each message ends, and closes. It drains on a signal.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { writeSync } from 'node:fs';
import { mock } from 'node:test';
import { isolated, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';

const { name, module, message, timeout, fakesTimers } = JSON.parse(process.env.SETTINGS);
const print = (value) => writeSync(1, `${JSON.stringify(value)}\n`);
if (fakesTimers) mock.timers.enable();

const request = new AsyncLocalStorage();
createHook({
  init: (_, type) =>
    /^(PIPE|PROCESS)WRAP$/.test(type) && request.getStore() && print(`${type} holds a request`),
}).enable();

const queue = new RedisQueueAdapter({ logger: {} });
const channel = queue.channel(name, { keep: 600_000, timeout });
queue.use((_, next) => request.run('request', next));
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    print('draining');
    void queue.drain();
  });
}

channel.subscribe({ process: isolated(module, { grace: 50, idleTimeout: 600_000 }) });
await queue.connect();
for (const each of [message].flat()) {
  const { id } = await channel.publish(each);
  print(await channel.result(id).catch((error) => error.code));
}
await queue.close();
