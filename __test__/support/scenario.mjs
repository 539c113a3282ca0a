// A server of the test's own, on which it stages faults.
import { appendFileSync, readdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { proxyForTest } from './proxy.mjs';
import { connectQueue } from './queue.mjs';
import { heldEntries, redisForTest, untilEmpty } from './redis.mjs';
import { holdAsOriginal } from './states.mjs';
import { until } from './wait.mjs';
import { startWorker } from './worker.mjs';

export const CHANNEL = 'jobs';
/** A worker's. It is the shortest there is, for a process that is to lose its messages. */
export const LEASE = 1000;
/**
 * That of an adapter in the test's process. From this lease on, a second passes between finding an orphan and claiming
 * it, so a holder that a busy machine keeps waiting is not taken for dead.
 */
export const STEADY_LEASE = 2000;
/** Longer than any test: what comes back under this lease was released, not recovered. */
export const ENDLESS_LEASE = 600_000;
/** Loses nothing when the process is killed. With `fsync`, a disk that others keep busy would stall it for seconds. */
export const DURABLE = { args: ['--appendonly', 'yes', '--appendfsync', 'no'] };

/** A server of the test's own with one channel, and the actors that the test puts on it. */
export async function scenario(t, serverOptions) {
  const redis = await redisForTest(t, serverOptions);
  const send = (...command) => redis.client.sendCommand(command.map(String));
  const queue = (options) => connectQueue(t, { url: redis.url, lease: STEADY_LEASE, ...options });
  const operator = await queue();
  const held = () => heldEntries(redis.client, CHANNEL);

  return {
    redis,
    send,
    /** An adapter in this process. */
    queue,
    /** One that subscribes to nothing. */
    operator,
    held,
    length: () => send('XLEN', CHANNEL),
    worker: (options) => startWorker(t, { url: redis.url, channel: CHANNEL, ...options }),

    proxy: () => proxyForTest(t, redis.url),

    /** Publishes `{ name }` for each string, and any other message as it is. Resolves to the messageIds. */
    async publish(messages, options) {
      const enqueue = (message) =>
        operator.enqueue(CHANNEL, typeof message === 'string' ? { name: message } : message, options);
      return (await Promise.all(messages.map(enqueue))).map(({ id }) => id);
    },

    /** Reads as a consumer that renews nothing and never comes back. */
    abandon: (consumer, count) => holdAsOriginal(redis.client, CHANNEL, consumer, count),

    /** Waits until nothing is waiting or held. */
    emptied: () => untilEmpty(redis.client, CHANNEL),

    /** Waits for this many dead letters, and returns them. */
    async deadLetters(count) {
      await until(async () => (await operator.stats(CHANNEL)).dead >= count, `${count} dead letters`);
      return operator.deadLetters(CHANNEL, { limit: 1000 });
    },
  };
}

/** Gives a wrong take-over its chance. Only for showing that something does not happen. */
export const leasesPass = (count, lease = LEASE) => sleep(count * lease);

/** The same, for as long as it takes to lose an entry that is not renewed: its lease, the second look, and a survey. */
export const takeOverPasses = (lease = LEASE) => sleep(lease + 1500);

/** Waits until the oldest held entry has been renewed once more. */
export function renewed({ held }) {
  const start = performance.now();
  return until(async () => performance.now() - start > (await held())[0].idleMs + 1, 'a renewal');
}

/**
 * Kills a `DURABLE` server, and starts it so that it answers LOADING until the returned function is called.
 * That resolves once the server is ready, with its data.
 */
export async function restartLoading(redis) {
  await redis.stop('SIGKILL');
  const name = readdirSync(redis.dir, { recursive: true }).find((file) => /(only|incr)\.aof$/.test(file));
  const file = join(redis.dir, name);
  const { size } = statSync(file);
  // Redis replays these for half a minute, and answers its clients after every 1,024 commands.
  const nap = '*3\r\n$5\r\nDEBUG\r\n$5\r\nSLEEP\r\n$3\r\n0.1\r\n';
  const filler = '*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n'.repeat(1023);
  appendFileSync(file, (filler + nap).repeat(300));
  const started = redis.start();
  const answer = () => redis.client.sendCommand(['TYPE', CHANNEL]).catch(({ message }) => message);
  await until(async () => (await answer()).startsWith('LOADING'), 'the server is loading');
  return () => {
    truncateSync(file, size);
    return started;
  };
}
