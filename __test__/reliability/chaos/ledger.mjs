// What happened, kept outside Redis: one file for each process, one JSON array a line.
import { randomUUID } from 'node:crypto';
import { createReadStream, openSync, readdirSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** In place of `succeeded`, for an item of a batch that goes back with no retry spent. */
export const GIVEN_BACK = null;

/** Milliseconds, with a fraction, on a clock that all processes share. */
const fineTime = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** Writes are synchronous, so that `kill -9` loses none. */
export function openLedger(dir, actor) {
  const file = openSync(join(dir, actor), 'a');
  const write = (...fields) => writeSync(file, `${JSON.stringify(fields)}\n`);
  let [runs, calls, flowRuns, acts] = [0, 0, 0, 0];
  return {
    confirmed: (number, { duplicate }) => write('confirmed', number, duplicate),
    beat: () => write('beat', Date.now()),
    ranInOrder: (messageId) => write('ranInOrder', messageId),
    outlived: () => write('outlived'),
    /** Names a call of a batch handler. Each of its items is a run. */
    called: () => `${actor}/${calls++}`,
    /** Returns the function that records the end of this run. */
    started({ number, producer, publishedAt }, { messageId, retried, deliveries }, call) {
      const run = runs++;
      const times = [Date.now(), fineTime()];
      write('started', number, producer, publishedAt, messageId, retried, deliveries, ...times, call);
      return (succeeded, { byThrow = false } = {}) =>
        write('ended', run, succeeded, Date.now(), fineTime(), byThrow);
    },
    confirmedFlow: (id) => write('confirmedFlow', id),
    /** A run of a saga, a map or a child. Returns the functions that record what happens in it. */
    began({ id, parent = '' }, { key, messageId, retried, deliveries }) {
      const run = flowRuns++;
      write('began', id, parent, key, messageId, retried, deliveries, Date.now());
      return {
        worked: (name, tries, ms) => write('worked', run, name, tries, ms, Date.now()),
        settled: (name, outcome) => write('settled', run, name, outcome, Date.now()),
        left: (outcome) => write('left', run, outcome, Date.now()),
      };
    },
    /** Returns the function that records the answer. */
    acted(id, act) {
      const number = acts++;
      write('acted', id, act, Date.now());
      return (answer) => write('answered', number, answer, Date.now());
    },
  };
}

export const openChildLedger = (dir, actor) => openLedger(dir, `${actor}~${randomUUID()}`);

/** A kill can cut the last line short where it crosses a page of the file. */
function parseLine(line) {
  try {
    return JSON.parse(line);
  } catch {
    return [];
  }
}

/** A run that never ended has no `endedAt` and no `to`. */
export async function readLedger(dir) {
  const confirmations = [];
  const runs = [];
  const orderedRuns = [];
  const orphans = [];
  const beats = {};
  const [flows, flowRuns, acts] = [[], [], []];
  for (const file of readdirSync(dir)) {
    const [actor] = file.split('~');
    beats[actor] ??= [];
    const [firstRun, firstFlowRun, firstAct] = [runs.length, flowRuns.length, acts.length];
    const readers = {
      confirmed: (number, duplicate) => confirmations.push({ number, duplicate }),
      beat: (time) => beats[actor].push(time),
      ranInOrder: (messageId) => orderedRuns.push(messageId),
      outlived: () => orphans.push(actor),
      started: (number, producer, publishedAt, messageId, retried, deliveries, startedAt, from, call) =>
        runs.push({
          actor,
          number,
          producer,
          publishedAt,
          messageId,
          retried,
          deliveries,
          startedAt,
          from,
          call,
        }),
      ended: (run, succeeded, endedAt, to, byThrow) =>
        Object.assign(runs[firstRun + run], { succeeded, endedAt, to, byThrow }),
      confirmedFlow: (id) => flows.push(id),
      began: (id, parent, key, messageId, retried, deliveries, startedAt) =>
        flowRuns.push({
          actor,
          id,
          parent,
          key,
          messageId,
          retried,
          deliveries,
          startedAt,
          works: [],
          ends: [],
        }),
      worked(run, name, retried, ms, startedAt) {
        const { works, messageId, deliveries } = flowRuns[firstFlowRun + run];
        works.push({ actor, name, messageId, retried, deliveries, startedAt, endedAt: startedAt + ms });
      },
      settled: (run, name, { value, code }, at) =>
        flowRuns[firstFlowRun + run].ends.push({ name, value, code, at }),
      left: (run, { value, code }, at) => (flowRuns[firstFlowRun + run].left = { value, code, at }),
      acted: (id, act, at) => acts.push({ id, act, at }),
      answered: (number, answer, answeredAt) =>
        Object.assign(acts[firstAct + number], { answer, answeredAt }),
    };
    for await (const line of createInterface(createReadStream(join(dir, file)))) {
      const [type, ...fields] = parseLine(line);
      if (type) readers[type](...fields);
    }
  }
  return { confirmations, runs, orderedRuns, orphans, beats, flows, flowRuns, acts };
}
