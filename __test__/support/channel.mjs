// A channel for each test, on the file's own server. With TEST_CLUSTER=1 that server is a Cluster.
import { after } from 'node:test';
import { nothingLeft } from './leftovers.mjs';
import { proxyForTest } from './proxy.mjs';
import { connectQueue } from './queue.mjs';
import { redisForFile, uniqueChannel } from './redis.mjs';
import { startCluster } from './topology.mjs';
import { startWorker } from './worker.mjs';

const isCluster = Boolean(process.env.TEST_CLUSTER);
/** For a test with a proxy, which a Cluster's clients go around. */
export const ONE_SERVER = { skip: isCluster && 'it needs one server' };

/** Await it at the top level. Gives `url`, and `nodeOf(channel)`, whose `call` sends a command. */
export async function serverForFile() {
  if (isCluster) {
    const cluster = await startCluster();
    after(() => cluster.dispose());
    return { url: cluster.url, nodeOf: (name) => cluster.primary(name) };
  }
  const { url, client } = await redisForFile();
  return { url, nodeOf: () => ({ call: (...command) => client.sendCommand(command) }) };
}

/** Await it at the top level. Gives `open(t, channelOptions, adapterOptions)`, for a channel of the test's own. */
export async function channelsForFile() {
  const { url, nodeOf } = await serverForFile();
  return async (t, options, adapterOptions) => {
    const name = uniqueChannel();
    const node = await nodeOf(name);
    const connect = async (more) => {
      const queue = await connectQueue(t, { url, ...adapterOptions, ...more });
      return { queue, channel: queue.channel(name, options) };
    };
    const { queue, channel } = await connect();
    return {
      url,
      queue,
      channel,
      /** Another adapter's `{ queue, channel }`. */
      connect,
      /** Sends a command to the channel's server. */
      call: (...command) => node.call(...command),
      /** A process that consumes the channel. */
      worker: (settings) => startWorker(t, { url, channel: name, lease: 30_000, ...settings }),
      proxy: () => proxyForTest(t, url),
      nothingLeft: () => nothingLeft(node, channel),
    };
  };
}

/** Sends a command to the channel's server. `server` is from `serverForFile`. */
export async function callFor(server, { name }, ...command) {
  return (await server.nodeOf(name)).call(...command);
}
