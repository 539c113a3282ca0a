// `npm run chaos:outbox`. FAULTS sets their number for each database, and SEED their choice.
import { test } from 'node:test';
import { disposeAfter } from '../../support/cleanup.mjs';
import { DIALECTS, startDatabase } from '../databases.mjs';
import { storm } from './storm.mjs';

const [faults, seed] = [Number(process.env.FAULTS ?? 100), Number(process.env.SEED ?? Date.now() % 1e6)];

for (const dialect of DIALECTS) {
  test(`${faults} faults on ${dialect}, with the seed ${seed}`, async (t) => {
    const database = await startDatabase(dialect);
    try {
      t.diagnostic(JSON.stringify(await storm(t, database, { faults, seed })));
    } finally {
      disposeAfter(t, database);
    }
  });
}
