import { Queue, Worker } from 'bullmq';

/** @import { Processor } from 'bullmq' */
/** @import { Message, SendOptions } from '../types.js' */

/**
 * Finished jobs are removed, as they are by the other queues.
 *
 * @param {SendOptions} [options]
 */
const jobOptions = (options) =>
  options?.maxRetries
    ? { removeOnComplete: true, attempts: options.maxRetries + 1 }
    : { removeOnComplete: true };

/**
 * @param {import('../types.js').QueueSettings} settings
 * @returns {Promise<import('../types.js').Queue>}
 */
export async function open({ url }) {
  const { hostname, port } = new URL(url);
  const connection = { host: hostname, port: Number(port) };
  /** @type {{ close(): Promise<void> }[]} */
  const opened = [];
  return {
    async producer(channel) {
      const queue = new Queue(channel, { connection });
      opened.push(queue);
      await queue.waitUntilReady();
      return {
        publish: (message, options) => queue.add('job', message, jobOptions(options)),
        publishMany: (messages, options) =>
          queue.addBulk(messages.map((data) => ({ name: 'job', data, opts: jobOptions(options) }))),
      };
    },
    async consumer(channel, { concurrency, handler, readsSignal }) {
      // BullMQ makes a signal only for a processor that declares the third parameter.
      /** @type {Processor<Message>} */
      const processor = readsSignal
        ? (job, _token, signal) => handler(job.data, { signal })
        : (job) => handler(job.data);
      const worker = new Worker(channel, processor, { connection, concurrency, autorun: false });
      opened.push(worker);
      await worker.waitUntilReady();
      return () => void worker.run();
    },
    close: async () => void (await Promise.all(opened.map((each) => each.close()))),
  };
}
