// Test queues on the file's own server, which with TEST_CLUSTER=1 is a Cluster.
import { startTestQueue } from 'digiforce-plugin-queue-adapter-redis/testing';
import { serverForFile } from '../support/channel.mjs';
import { captureLogs } from '../support/logs.mjs';

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

/** Await it at the top level. `open(t, options)` gives a test queue with its `logs`, and fails an `advance` that hangs. */
export async function testQueuesForFile() {
  const server = await serverForFile();
  async function open(t, options) {
    const { logs, logger } = captureLogs();
    const started = await startTestQueue({ url: server.url, logger, ...options });
    t.after(started.stop);
    return { ...started, logs, advance: (ms, limits = { timeout: 30_000 }) => started.advance(ms, limits) };
  }
  return { ...server, open };
}

/** Subscribes, and gives the list to which each message is added as it starts. */
export function collect(channel, process = () => {}, event) {
  const seen = [];
  channel.subscribe({
    ...event,
    process: (message, context) => seen.push(message) && process(message, context),
  });
  return seen;
}
