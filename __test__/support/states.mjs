// Puts channels into the states that an operator looks at.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { record } from './handlers.mjs';
import { untilStats } from './inspect.mjs';
import { range } from './lists.mjs';
import { publishAll } from './queue.mjs';
import { addEntry, GROUP, readAs } from './redis.mjs';
import { aborted, until } from './wait.mjs';

/** Runs each message into a handler that throws `errorFor(message)`, until all are dead letters. */
export async function makeDeadLetters(url, channel, messages, errorFor = () => new Error('it broke')) {
  const queue = new RedisQueueAdapter({ url, logger: {} });
  await queue.connect();
  try {
    const expected = (await queue.stats(channel)).dead + messages.length;
    await publishAll(queue, channel, messages);
    function process(message) {
      throw errorFor(message);
    }
    // With one slot, a busy machine would make a round trip for each.
    queue.subscribe(channel, { concurrency: 100, process });
    await untilStats(queue, channel, { dead: expected });
    return await queue.deadLetters(channel, { limit: 1000 });
  } finally {
    await queue.close();
  }
}

/** Has `queue` start `count` new messages, whose handlers run until their signals abort. */
export async function holdMessages(queue, channel, count) {
  await publishAll(queue, channel, range(count), { timeout: 3_600_000 });
  const attempts = record(queue, channel, {
    concurrency: count,
    process: (_, { signal }) => aborted(signal),
  });
  await until(() => attempts.length === count, 'the handlers to start');
  return attempts;
}

/** Adds entries as the original adapter does, and returns their ids. */
export function addAsOriginal(client, channel, count) {
  const add = (index) => addEntry(client, channel, { content: String(index), options: '{}' });
  return Promise.all(range(count).map(add));
}

/** Reads entries as the original adapter does, and leaves them pending. */
export async function holdAsOriginal(client, channel, consumer, count) {
  await client.sendCommand(['XGROUP', 'CREATE', channel, GROUP, '0', 'MKSTREAM']).catch((error) => {
    if (!error.message.includes('BUSYGROUP')) throw error;
  });
  await readAs(client, channel, consumer, count);
}
