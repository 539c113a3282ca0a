import { test } from 'node:test';
import { assertNeighboursApart } from '../../support/prefixes.mjs';
import { startCluster } from '../../support/topology.mjs';
import { disposeAfter } from '../../support/connecting.mjs';

test('prefixes share a Cluster, and never see each other', async (t) => {
  await assertNeighboursApart(t, disposeAfter(t, await startCluster()).url);
});
