// What happened, kept outside Redis: one file for each process, one JSON array a line.
import { createReadStream, openSync, readdirSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** Milliseconds, with a fraction, on a clock that all processes share. */
const fineTime = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** Writes are synchronous, so that `kill -9` loses none. */
export function openLedger(dir, actor) {
  const file = openSync(join(dir, actor), 'a');
  const write = (...fields) => writeSync(file, `${JSON.stringify(fields)}\n`);
  let [runs, flowRuns, acts] = [0, 0, 0];
  return {
    confirmed: (number, { duplicate }) => write('confirmed', number, duplicate),
    beat: () => write('beat', Date.now()),
    ranInOrder: (messageId) => write('ranInOrder', messageId),
    /** Returns the function that records the end of this run. */
    started({ number, producer, publishedAt }, { messageId, retried, deliveries }) {
      const run = runs++;
      write('started', number, producer, publishedAt, messageId, retried, deliveries, Date.now(), fineTime());
      return (succeeded) => write('ended', run, succeeded, Date.now(), fineTime());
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
  const beats = {};
  const [flows, flowRuns, acts] = [[], [], []];
  for (const actor of readdirSync(dir)) {
    beats[actor] = [];
    const [firstRun, firstFlowRun, firstAct] = [runs.length, flowRuns.length, acts.length];
    const readers = {
      confirmed: (number, duplicate) => confirmations.push({ number, duplicate }),
      beat: (time) => beats[actor].push(time),
      ranInOrder: (messageId) => orderedRuns.push(messageId),
      started: (number, producer, publishedAt, messageId, retried, deliveries, startedAt, from) =>
        runs.push({ actor, number, producer, publishedAt, messageId, retried, deliveries, startedAt, from }),
      ended: (run, succeeded, endedAt, to) => Object.assign(runs[firstRun + run], { succeeded, endedAt, to }),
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
    for await (const line of createInterface(createReadStream(join(dir, actor)))) {
      const [type, ...fields] = parseLine(line);
      if (type) readers[type](...fields);
    }
  }
  return { confirmations, runs, orderedRuns, beats, flows, flowRuns, acts };
}
