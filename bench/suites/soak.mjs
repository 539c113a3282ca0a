// Memory must not grow with the messages that have passed through.
import { median, range } from '../harness/numbers.mjs';
import { mb, percent } from '../report/format.mjs';
import { caseTable } from '../report/tables.mjs';

const PARTS = range(5);
const CHANNEL = 'soak';

/** @type {import('../types.js').Case} */
const tenMillion = {
  name: 'soak',
  title: 'Publish and drain 10,000,000',
  contenders: ['native'],
  async run(trial) {
    const server = await trial.startServer();
    const worker = await trial.startWorker({ url: server.url });
    const weights = await worker.call('soak', { channel: CHANNEL, count: trial.scaled(10_000_000) });
    await trial.acknowledgedAt(server, CHANNEL);
    const size = weights.length / PARTS.length;
    return Object.fromEntries(
      PARTS.map((part) => [`part${part}Mb`, median(weights.slice(part * size, (part + 1) * size))]),
    );
  },
};

/** @type {import('../types.js').Suite} */
export const soak = {
  name: 'soak',
  singleRound: true,
  cases: [tenMillion],
  tables(results) {
    /** @type {import('../report/tables.mjs').Columns} */
    const columns = {};
    for (const part of PARTS) {
      columns[`Up to ${percent((part + 1) / PARTS.length)}`] = (figures) =>
        mb(figures.median(`part${part}Mb`));
    }
    return [caseTable(results, [tenMillion], columns)];
  },
  targets(results) {
    // The heap is still finding its size in the first fifth.
    const [second, last] = ['part1Mb', 'part4Mb'].map((part) => results.of('soak', 'native').median(part));
    return [
      { title: 'Memory, last fifth against second', value: last / second, format: percent, atMost: 1.1 },
    ];
  },
};
