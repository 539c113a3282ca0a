import BeeQueue from 'bee-queue';

/** @import { Message, SendOptions } from '../types.js' */

// Everything that its README says to turn off when it is not needed.
const LEAN = { getEvents: false, sendEvents: false, storeJobs: false, removeOnSuccess: true };

/**
 * @param {import('../types.js').QueueSettings} settings
 * @returns {Promise<import('../types.js').Queue>}
 */
export async function open({ url }) {
  /** @type {BeeQueue<Message>[]} */
  const opened = [];

  /**
   * @param {string} channel
   * @param {boolean} isWorker
   */
  async function connect(channel, isWorker) {
    /** @type {BeeQueue<Message>} */
    const queue = new BeeQueue(channel, { ...LEAN, isWorker, redis: { url } });
    opened.push(queue);
    await queue.ready();
    return queue;
  }

  return {
    async producer(channel) {
      const queue = await connect(channel, false);
      /** @type {(message: Message, options?: SendOptions) => BeeQueue.Job<Message>} */
      const createJob = (message, options) => {
        const job = queue.createJob(message);
        return options?.maxRetries ? job.retries(options.maxRetries) : job;
      };
      return {
        publish: (message, options) => createJob(message, options).save(),
        publishMany: (messages, options) => queue.saveAll(messages.map((each) => createJob(each, options))),
      };
    },
    async consumer(channel, { concurrency, handler }) {
      const queue = await connect(channel, true);
      return () =>
        queue.process(concurrency, (/** @type {BeeQueue.Job<Message>} */ job) => handler(job.data));
    },
    close: async () => void (await Promise.all(opened.map((queue) => queue.close()))),
  };
}
