// The headline figures: a small message and an empty handler.
import { CEILING, PEERS } from '../contenders/index.mjs';
import { percentile } from '../harness/numbers.mjs';
import { profiled } from '../harness/profile.mjs';
import { drainCeiling, publishCeiling } from '../measure/ceiling.mjs';
import { measureDrain, measurePublish, warmSubject } from '../measure/throughput.mjs';
import { drawChart } from '../report/chart.mjs';
import { figure, mb, ms, percent, times, us, withSpread } from '../report/format.mjs';
import { alone, versus } from '../report/rows.mjs';
import { caseTable, THROUGHPUT } from '../report/tables.mjs';

/** @import { Case, Suite } from '../types.js' */

/** @type {Case[]} */
const drains = [1, 10, 100].map((concurrency) => ({
  name: `drain-${concurrency}`,
  title: `Drain, concurrency ${concurrency}`,
  // The ceiling does not depend on the concurrency, so it is measured once a round.
  contenders: [
    'native',
    ...(concurrency < 100 ? ['no-read-ahead'] : []),
    ...PEERS,
    ...(concurrency === 100 ? [CEILING] : []),
  ],
  run: (trial) =>
    trial.contenderName === CEILING ? drainCeiling(trial) : measureDrain(trial, { concurrency }),
}));

/** @type {Case[]} */
const publishes = [
  {
    name: 'publish-500',
    title: 'Publish, 500 in flight',
    contenders: ['native', ...PEERS, CEILING],
    run: (trial) =>
      trial.contenderName === CEILING ? publishCeiling(trial) : measurePublish(trial, { inFlight: 500 }),
  },
  {
    name: 'publish-1',
    title: 'Publish, one at a time',
    contenders: ['native', ...PEERS],
    run: (trial) => measurePublish(trial, { inFlight: 1 }),
  },
];

/** @type {Case} */
const latency = {
  name: 'latency',
  title: 'Publish to handler, quiet queue',
  contenders: ['native', ...PEERS],
  async run(trial) {
    const subject = await warmSubject(trial);
    const { server, worker } = subject;
    const work = { channel: 'measured', warmUp: trial.scaled(200), count: trial.scaled(500) };
    const deliveries = await profiled(subject, () => worker.call('timeDeliveries', work));
    await trial.acknowledgedAt(server, work.channel);
    return { p50Ms: percentile(deliveries, 0.5), p99Ms: percentile(deliveries, 0.99) };
  },
};

/** @type {Suite} */
export const main = {
  name: 'main',
  cases: [...drains, ...publishes, latency],
  chart: (results) => drawChart(results, [drains[1], ...publishes]),
  tables: (results) => [
    caseTable(results, [...drains, ...publishes], THROUGHPUT),
    caseTable(results, [latency], {
      p50: (figures) => withSpread(figures, 'p50Ms', ms),
      p99: (figures) => withSpread(figures, 'p99Ms', ms),
    }),
  ],
  targets(results) {
    /** @type {(name: string, contender: string, figure?: string) => number} */
    const median = (name, contender, figure = 'rate') => results.of(name, contender).median(figure);
    /** @type {(work: Case, figure?: string, contender?: string, detail?: string) => Omit<import('../types.js').Target, 'atLeast'>} */
    const againstBullmq = ({ name, title }, figure = 'rate', contender = 'native', detail = '') => ({
      title: `${title}${detail}, against BullMQ`,
      value: median(name, contender, figure) / median(name, 'bullmq', figure),
      format: times,
    });
    /** @type {(work: Case, ceilingCase: string) => import('../types.js').Target} */
    const ofCeiling = ({ name, title }, ceilingCase) => ({
      title: `${title}, share of Redis's ceiling`,
      value: median(name, 'native') / median(ceilingCase, CEILING),
      format: percent,
      atLeast: 0.8,
    });
    const loopDelays = drains.map(({ name }) => median(name, 'native', 'loopP99Ms'));
    return [
      { ...againstBullmq(drains[0]), atLeast: 30 },
      { ...againstBullmq(drains[1]), atLeast: 12 },
      { ...againstBullmq(drains[2]), atLeast: 10 },
      { ...againstBullmq(drains[0], 'rate', 'no-read-ahead', ', `readAhead: 0`'), atLeast: 1.5 },
      { ...againstBullmq(publishes[0]), atLeast: 7 },
      { ...againstBullmq(publishes[1]), atLeast: 1.1 },
      ...['bee-queue', 'original'].map((peer) => ({
        title: `${publishes[1].title}, against ${peer === 'original' ? 'the original algorithm' : peer}`,
        value: median('publish-1', 'native') / median('publish-1', peer),
        format: times,
        atLeast: 1,
      })),
      { ...againstBullmq(latency, 'p50Ms', 'native', ', p50'), atMost: 0.4 },
      {
        title: `${latency.title}, p50, against the original algorithm`,
        value: median(latency.name, 'native', 'p50Ms') / median(latency.name, 'original', 'p50Ms'),
        format: times,
        atMost: 1,
      },
      { ...againstBullmq(latency, 'p99Ms', 'native', ', p99'), atMost: 1 },
      { title: 'Event-loop delay p99, worst drain', value: Math.max(...loopDelays), format: ms, atMost: 10 },
      ...drains.map((work) => ofCeiling(work, 'drain-100')),
      ofCeiling(publishes[0], 'publish-500'),
    ];
  },
  rows(results) {
    /** @type {(name: string, contender: string) => string} */
    const rate = (name, contender) => figure(results.of(name, contender).median('rate'));
    return [
      ...[...drains, ...publishes].map((work) => versus(results, work)),
      ...drains
        .slice(0, 2)
        .map(({ name, title }) => alone(`${title}, \`readAhead: 0\``, rate(name, 'no-read-ahead'))),
      versus(results, latency, { title: `${latency.title}, p50`, cost: 'p50Ms', format: ms }),
      versus(results, latency, { title: `${latency.title}, p99`, cost: 'p99Ms', format: ms }),
      versus(results, drains[1], { title: 'Node CPU to drain a message', cost: 'nodeCpuUs', format: us }),
      versus(results, drains[1], { title: 'Redis CPU to drain a message', cost: 'redisCpuUs', format: us }),
      versus(results, drains[1], { title: 'Peak memory in a drain', cost: 'peakMb', format: mb }),
      versus(results, drains[1], {
        title: 'Event-loop delay in a drain, p99',
        cost: 'loopP99Ms',
        format: ms,
      }),
      alone(
        "One Redis core's ceiling",
        `Drains ${rate('drain-100', CEILING)} a second, stores ${rate('publish-500', CEILING)}`,
      ),
    ];
  },
};
