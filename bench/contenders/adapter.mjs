/** @import { Handler, Message, Queue } from '../types.js' */

/**
 * Connects an object with the host's adapter interface, which this package and the original share.
 *
 * @param {object} adapter
 * @param {() => Promise<void>} adapter.connect
 * @param {() => Promise<void>} adapter.close
 * @param {(channel: string, message: Message, options?: {}) => Promise<void>} adapter.publish
 * @param {(channel: string, event: { concurrency: number, process: Handler }) => void} adapter.subscribe
 * @returns {Promise<Queue>}
 */
export async function openAdapter(adapter) {
  await adapter.connect();
  return {
    producer: async (channel) => ({
      publish: (message, options) => adapter.publish(channel, message, options),
      publishMany: (messages, options) =>
        Promise.all(messages.map((message) => adapter.publish(channel, message, options))),
    }),
    async consumer(channel, { concurrency, handler }) {
      return () => adapter.subscribe(channel, { concurrency, process: handler });
    },
    close: () => adapter.close(),
  };
}
