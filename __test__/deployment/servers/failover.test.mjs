import { describe, test } from 'node:test';
import { disposeAfter } from '../../support/cleanup.mjs';
import { startCluster, startSentinel } from '../../support/topology.mjs';
import { startLoad } from './load.mjs';

const CHANNEL = 'orders';

const TOPOLOGIES = {
  Sentinel: () => startSentinel({ replicas: 2, password: 'data', sentinelPassword: 'watch' }),
  // Only the channel's shard needs replicas.
  Cluster: () => startCluster({ replicas: [2, 0, 0], password: 'data' }),
};

const FAULTS = {
  'is killed': { inject: (node) => node.kill(), undo: (node) => node.restart() },
  freezes: { inject: (node) => node.freeze(), undo: (node) => node.thaw() },
};

async function underLoad(t, start) {
  const topology = disposeAfter(t, await start());
  return { topology, load: await startLoad(t, CHANNEL, { url: topology.url, waitReplicas: 1 }) };
}

describe('under load, with waitReplicas: 1', { concurrency: true }, () => {
  for (const [name, start] of Object.entries(TOPOLOGIES)) {
    for (const [fault, { inject, undo }] of Object.entries(FAULTS)) {
      test(`${name} loses no message when the primary ${fault}`, async (t) => {
        const { topology, load } = await underLoad(t, start);
        const old = await topology.primary(CHANNEL);
        await inject(old);
        await topology.primary(CHANNEL);
        await load.flows();
        // For a while the old primary believes that it still is one.
        await undo(old);
        await load.flows();
        await load.finish();
      });
    }
  }

  test('Cluster loses no message when the primary hands over to a replica', async (t) => {
    const { topology, load } = await underLoad(t, TOPOLOGIES.Cluster);
    await topology.switchOver(CHANNEL);
    await load.flows();
    await load.finish();
  });
});
