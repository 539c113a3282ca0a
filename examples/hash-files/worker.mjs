// A worker process: takes files from one channel and publishes their hashes on another.
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { hashFile } from './files.mjs';

/**
 * @typedef {object} Job
 * @property {string} path
 * @property {boolean} [failOnce] Staged: the first attempt throws.
 * @property {number} [failUntil] Staged: every attempt before this time throws.
 * @property {boolean} [crashOnce] Staged: the worker is killed during the first delivery.
 *
 * @typedef {import('./files.mjs').Digest & { path: string, worker: string, retried: number, deliveries: number }} Result
 */

const [name, jobs, results] = process.argv.slice(2);

// The URL comes from QUEUE_ADAPTER_REDIS_URL. The lease is short so that recovery is quick to watch.
const queue = new RedisQueueAdapter({ instanceId: name, lease: 2000 });
await queue.connect();

queue.subscribe(jobs, {
  concurrency: 32,
  /** @param {Job} job */
  async process(job, { retried, deliveries, signal }) {
    if ((job.failOnce && retried === 0) || Date.now() < (job.failUntil ?? 0)) {
      throw new Error('a failure staged by the demo');
    }
    if (job.crashOnce && deliveries === 1) process.kill(process.pid, 'SIGKILL');

    const digest = await hashFile(job.path, signal);
    await queue.publish(results, { ...digest, path: job.path, worker: name, retried, deliveries });
  },
});

// The producer ends the IPC channel to ask for a graceful shutdown. After close() the process exits by itself.
const close = () => queue.close({ timeout: 2000 });
if (process.connected) process.once('disconnect', close).send?.('ready');
else await close();
