import { test } from 'node:test';
import { disposeAfter } from '../../support/cleanup.mjs';
import { assertNeighboursApart } from '../../support/prefixes.mjs';
import { startCluster } from '../../support/topology.mjs';

test('prefixes share a Cluster, and never see each other', async (t) => {
  await assertNeighboursApart(t, disposeAfter(t, await startCluster()).url);
});
