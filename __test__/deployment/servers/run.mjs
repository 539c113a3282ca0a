// `npm run test:servers`: this folder's tests, and short runs on the oldest server and on a Cluster.
// `npm run test:matrix [-- redis-6.2]`: the quick tests and the fault tests on every server, or on those named.
import { parseArgs } from 'node:util';
import { fail, runSteps } from '../../../scripts/run.mjs';
import { QUICK, runTestFiles, testFiles } from '../../../scripts/test-files.mjs';
import { fetchServer, NEWEST, OLDEST, SERVERS } from './versions.mjs';

const MATRIX = ['reliability/*', 'digiforce', ...QUICK];

const SHORT_RACES = [
  'channels/cancel',
  'channels/result',
  'channels/id-and-debounce',
  'deployment/shared-reads',
  'groups/order',
  'inbox/inbox',
  'steps/cancel',
  'steps/children',
];
/** These start a Cluster when TEST_CLUSTER is set. */
const RACES = [
  ...SHORT_RACES,
  'autoscaling/runnable',
  'batches',
  'isolated/stopping',
  'channels/status',
  'channels/settings',
  'groups/limits',
  'groups/shared-limit',
  'groups/features',
  'groups/faults',
  'groups/bad-input',
  'schedules',
  'steps/faults',
  'steps/run',
  'steps/waits',
];

/** Every script, and the cases in which old servers answer differently: trimmed entries, lost groups, claims. */
const SHORT_RUN = [
  'deployment/servers/every-script',
  'reliability/recovery',
  'reliability/poison',
  'reliability/lost-consumer-group',
  'reliability/foreign-entry',
  'reliability/backlog',
  'reliability/order',
  'api/delay',
  'groups/model',
  'schedules/skipping',
  ...SHORT_RACES,
  'api/dead-letters',
  'options/overflow',
  'upgrading/original-format',
];

const { values, positionals } = parseArgs({
  options: { matrix: { type: 'boolean' } },
  allowPositionals: true,
});
if (positionals.length > 0 && !values.matrix) fail('To choose servers, use `npm run test:matrix`.');
const unknown = positionals.find((server) => !SERVERS.includes(server));
if (unknown) fail(`There is no server ${JSON.stringify(unknown)}. The servers are ${SERVERS.join(', ')}.`);

const plan = values.matrix
  ? (positionals.length > 0 ? positionals : SERVERS).flatMap((server) => [
      { server, names: MATRIX },
      { server, names: RACES, onCluster: true },
    ])
  : [
      { server: NEWEST, names: ['deployment/servers'] },
      { server: NEWEST, names: SHORT_RACES, onCluster: true },
      { server: OLDEST, names: SHORT_RUN },
    ];
// All are fetched first, so that a missing tool shows before minutes of tests.
for (const { server } of plan) fetchServer(server);

runSteps(
  plan.map(({ server, names, onCluster }) => [
    onCluster ? `${server} as a Cluster` : server,
    () => {
      Object.assign(process.env, { REDIS_SERVER: fetchServer(server), TEST_CLUSTER: onCluster ? '1' : '' });
      return runTestFiles(names.flatMap(testFiles));
    },
  ]),
);
