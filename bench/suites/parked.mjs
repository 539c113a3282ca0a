// What a million parked messages cost while nothing wakes them.
import { setTimeout as sleep } from 'node:timers/promises';
import { messagesOf, SMALL } from '../harness/messages.mjs';
import { now, range } from '../harness/numbers.mjs';
import { profiled } from '../harness/profile.mjs';
import { figure, mb, percent } from '../report/format.mjs';
import { caseTable, table } from '../report/tables.mjs';

/** @import { Case, Suite } from '../types.js' */

const channel = 'parked';
const PARTS = 5;
// Until the receipts of the last publish and the last work have expired.
const SETTLE_MS = 150_000;
// So that the channel's occasional full survey is in the figure.
const WATCH_MS = 180_000;

/** @param {number} count */
function meanBytes(count) {
  const message = messagesOf(SMALL);
  return range(count).reduce((total, n) => total + JSON.stringify(message(n)).length, 0) / count;
}

/**
 * @param {import('../harness/trial.mjs').Trial} trial
 * @param {number} count
 */
async function watch(trial, count) {
  const server = await trial.startServer();
  const worker = await trial.startWorker({ url: server.url });
  const usedBytes = () => server.number('memory', 'used_memory');
  const commands = () => server.number('stats', 'total_commands_processed');
  const emptyBytes = await usedBytes();
  await trial.fill(server, { channel, count });

  const work = { channel, count, concurrency: 100, parts: PARTS };
  const weights = await profiled({ trial, server, worker }, () => worker.call('park', work));
  await sleep(trial.scaled(SETTLE_MS));
  const [before, startedAt] = [await commands(), now()];
  await sleep(trial.scaled(WATCH_MS));
  // Less the first `INFO`.
  const commandRate = (((await commands()) - before - 1) * 1000) / (now() - startedAt);
  const { residentMb } = await worker.call('usage');
  const grownBytes = (await usedBytes()) - emptyBytes;
  await worker.call('checkParked', work);
  return {
    commandRate,
    residentMb,
    ...(count > 0 && { extraBytes: grownBytes / count - meanBytes(count) }),
    ...Object.fromEntries(weights.map((weight, part) => [`part${part}Mb`, weight])),
  };
}

/** @type {(name: string, title: string, count: number) => Case} */
const caseOf = (name, title, count) => ({
  name,
  title,
  contenders: ['typed'],
  run: (trial) => watch(trial, trial.scaled(count)),
});

const million = caseOf('parked-1m', '1,000,000 parked', 1_000_000);
const cases = [caseOf('parked-none', 'An empty channel', 0), million];

/** @type {Suite} */
export const parked = {
  name: 'parked',
  singleRound: true,
  cases,
  tables: (results) => [
    caseTable(results, cases, {
      'Commands a second': (figures) => figure(figures.median('commandRate')),
      "Redis's bytes for each, beside its data": (figures) => figure(figures.median('extraBytes')),
      "Node's memory afterwards": (figures) => mb(figures.median('residentMb')),
    }),
    table(
      ['Parked so far', ...range(PARTS + 1).map((part) => percent(part / PARTS))],
      results
        .contenders(million.name)
        .map((contender) => [
          "Node's memory",
          ...range(PARTS + 1).map((part) => mb(results.of(million.name, contender).median(`part${part}Mb`))),
        ]),
    ),
  ],
  targets: () => [],
};
