// What subscriptions cost while no message comes.
import { setTimeout as sleep } from 'node:timers/promises';
import { now, range } from '../harness/numbers.mjs';
import { figure, mb, percent } from '../report/format.mjs';
import { caseTable } from '../report/tables.mjs';

/** @import { Case, Suite } from '../types.js' */

const SETTLE_MS = 1500;
// One default lease, so that every periodic task is in the figure.
const WATCH_MS = 10_000;

/**
 * @param {import('../harness/trial.mjs').Trial} trial
 * @param {{ adapters: number, channelsEach: number }} shape
 */
async function watch(trial, { adapters, channelsEach }) {
  const server = await trial.startServer();
  const worker = await trial.startWorker({ url: server.url });
  await worker.call('subscribe', { channels: ['quiet-0-0'] });
  await sleep(SETTLE_MS);
  const { threads: firstThreads } = await worker.call('usage');

  for (const adapter of range(adapters)) {
    const settings = { contender: trial.contenderName, url: server.url, baseline: trial.options.baseline };
    if (adapter > 0) await worker.call('open', settings);
    const channels = range(channelsEach).map((channel) => `quiet-${adapter}-${channel}`);
    await worker.call('subscribe', { channels });
  }
  await sleep(SETTLE_MS);

  const read = async () => ({ ...(await worker.call('usage')), redisCpuMs: await server.cpuMs(), at: now() });
  const before = await read();
  await sleep(trial.scaled(WATCH_MS));
  const after = await read();
  return {
    nodeCore: (after.cpuMs - before.cpuMs) / (after.at - before.at),
    redisCore: (after.redisCpuMs - before.redisCpuMs) / (after.at - before.at),
    residentMb: after.residentMb,
    firstThreads,
    threads: after.threads,
  };
}

/** @type {Case[]} */
const cases = [
  {
    name: 'quiet-channels',
    title: '100 channels on one adapter',
    contenders: ['native'],
    run: (trial) => watch(trial, { adapters: 1, channelsEach: 100 }),
  },
  {
    name: 'quiet-adapters',
    title: '20 adapters with one channel each',
    contenders: ['native'],
    run: (trial) => watch(trial, { adapters: 20, channelsEach: 1 }),
  },
];

/** @type {Suite} */
export const quiet = {
  name: 'quiet',
  singleRound: true,
  cases,
  tables: (results) => [
    caseTable(results, cases, {
      'Node, of a core': (figures) => percent(figures.median('nodeCore')),
      'Redis, of a core': (figures) => percent(figures.median('redisCore')),
      Memory: (figures) => mb(figures.median('residentMb')),
      Threads: (figures) => figure(figures.median('threads')),
    }),
  ],
  targets: (results) => [
    {
      title: '100 quiet channels, share of a core',
      value: results.of('quiet-channels', 'native').median('nodeCore'),
      format: percent,
      atMost: 0.01,
    },
    ...cases.map(({ name, title }) => {
      const { median } = results.of(name, 'native');
      const value = median('threads') - median('firstThreads');
      return { title: `${title}, threads more than for one channel`, value, format: figure, atMost: 0 };
    }),
  ],
};
