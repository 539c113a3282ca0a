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
  let runs = 0;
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
  };
}

/** A run that never ended has no `endedAt` and no `to`. */
export async function readLedger(dir) {
  const confirmations = [];
  const runs = [];
  const orderedRuns = [];
  const beats = {};
  for (const actor of readdirSync(dir)) {
    beats[actor] = [];
    const firstRun = runs.length;
    const readers = {
      confirmed: (number, duplicate) => confirmations.push({ number, duplicate }),
      beat: (time) => beats[actor].push(time),
      ranInOrder: (messageId) => orderedRuns.push(messageId),
      started: (number, producer, publishedAt, messageId, retried, deliveries, startedAt, from) =>
        runs.push({ actor, number, producer, publishedAt, messageId, retried, deliveries, startedAt, from }),
      ended: (run, succeeded, endedAt, to) => Object.assign(runs[firstRun + run], { succeeded, endedAt, to }),
    };
    for await (const line of createInterface(createReadStream(join(dir, actor)))) {
      // A kill can cut the last line short where it crosses a page of the file.
      if (!line.endsWith(']')) continue;
      const [type, ...fields] = JSON.parse(line);
      readers[type](...fields);
    }
  }
  return { confirmations, runs, orderedRuns, beats };
}
