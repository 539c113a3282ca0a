// What OpenTelemetry metrics and traces cost when the handler does nothing.
import { measureDrain, measurePublish } from '../measure/throughput.mjs';
import { caseTable, THROUGHPUT } from '../report/tables.mjs';

const contenders = ['native', 'metrics', 'traces'];

/** @type {import('../types.js').Case[]} */
const cases = [
  {
    name: 'telemetry-drain',
    title: 'Drain, concurrency 10',
    contenders,
    run: (trial) => measureDrain(trial, { concurrency: 10 }),
  },
  {
    name: 'telemetry-publish',
    title: 'Publish, 500 in flight',
    contenders,
    run: (trial) => measurePublish(trial, { inFlight: 500 }),
  },
];

/** @type {import('../types.js').Suite} */
export const telemetry = {
  name: 'telemetry',
  cases,
  tables: (results) => [caseTable(results, cases, THROUGHPUT)],
  targets: () => [],
};
