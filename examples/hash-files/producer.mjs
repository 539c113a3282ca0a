// Publishes a job for each file and collects the results.
import { setTimeout as sleep } from 'node:timers/promises';
import { printable } from './files.mjs';
import { count, say, showProgress } from './terminal.mjs';

/**
 * @typedef {import('digiforce-plugin-queue-adapter-redis').RedisQueueAdapter} Queue
 * @typedef {import('./worker.mjs').Job} Job
 * @typedef {import('./worker.mjs').Result} Result
 * @typedef {{ jobs: string, results: string }} Channels
 */

const PUBLISH_BATCH = 1000;
/** Far below the stream's `maxLen`, so that a folder of any size fits. */
const MOST_UNFINISHED = 20_000;
const PROGRESS_MS = 100;

/** @type {import('digiforce-plugin-queue-adapter-redis').PublishOptions} */
export const JOB_OPTIONS = { maxRetries: 2, backoff: { type: 'fixed', delay: 50 }, timeout: 86_400_000 };

/**
 * @param {Queue} queue
 * @param {Channels} channels
 * @param {string[]} paths
 * @param {AbortSignal} signal
 */
export async function hashThroughQueue(queue, channels, paths, signal) {
  /** @type {Map<string, Result>} */
  const results = new Map();
  const start = performance.now();
  const timing = { totalMs: 0, undisturbedMs: 0 };
  let recovered = 0;

  queue.subscribe(channels.results, {
    /** @param {Result} result */
    process(result) {
      // Delivery is at least once: the killed worker may have published a result that it never acknowledged.
      const isNew = !results.has(result.path);
      if (isNew) timing.totalMs = performance.now() - start;
      if (isNew && result.deliveries === 1) timing.undisturbedMs = timing.totalMs;
      if (isNew) results.set(result.path, result);

      if (result.retried > 0 && isNew) say(`Retried: ${printable(result.path)} failed once, then succeeded.`);
      if (result.deliveries > 1 && recovered++ === 0) {
        say(`Recovered: the lease ran out, and ${result.worker} took over ${printable(result.path)}.`);
      }
    },
  });

  /** @param {(stats: import('digiforce-plugin-queue-adapter-redis').ChannelStats) => boolean} reached */
  async function showProgressUntil(reached) {
    for (;;) {
      signal.throwIfAborted();
      const stats = await queue.stats(channels.jobs);
      if (stats.dead > 0) throw new Error(`${count(stats.dead, 'job')} became dead letters.`);
      showProgress('Hashing', results.size, paths.length);
      if (reached(stats)) return;
      await sleep(PROGRESS_MS);
    }
  }

  const crashAt = Math.min(Math.floor(paths.length / 4), MOST_UNFINISHED);
  /** @type {Job[]} */
  const jobs = paths.map((path) => ({ path }));
  jobs[0].failOnce = true;
  jobs[crashAt].crashOnce = true;

  for (let sent = 0; sent < jobs.length; sent += PUBLISH_BATCH) {
    await showProgressUntil(() => sent - results.size < MOST_UNFINISHED);
    const batch = jobs.slice(sent, sent + PUBLISH_BATCH);
    await Promise.all(batch.map((job) => queue.publish(channels.jobs, job, JOB_OPTIONS)));
  }
  await showProgressUntil(({ waiting, active }) => results.size === paths.length && waiting + active === 0);
  return { results, recovered, ...timing };
}
