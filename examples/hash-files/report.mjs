import { changedSince, hashFile, printable } from './files.mjs';
import { count, figure, say, showProgress } from './terminal.mjs';

/** @typedef {Awaited<ReturnType<typeof import('./producer.mjs').hashThroughQueue>>} Run */

const FILES_AT_ONCE = 32;

/** @param {number} ms */
const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

/** @param {Run} run */
export function reportRate({ results, recovered, totalMs, undisturbedMs }) {
  const all = [...results.values()];
  const unreadable = all.filter(({ sha256 }) => sha256 === null).length;
  const megabytes = (all.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6).toFixed(1);
  say(`${count(recovered, 'job')} came back from the killed worker.`);
  say(`Hashed ${count(all.length - unreadable, 'file')} (${megabytes} MB) in ${seconds(totalMs)}.`);
  if (unreadable > 0) say(`${count(unreadable, 'file')} could not be read.`);

  // In a small folder, the wait for the killed worker's lease is most of the time.
  const undisturbed = all.filter(({ deliveries }) => deliveries === 1).length;
  const rate = (1000 * all.length) / totalMs;
  const rateBeforeWait = (1000 * undisturbed) / undisturbedMs;
  const aside = rateBeforeWait > rate ? `; ${figure(rateBeforeWait)} before the wait for the lease` : '';
  say(`Rate: ${figure(rate)} files/s${aside}.`);
}

/**
 * Hashes every file again, without the queue, and throws unless the results agree.
 * @param {Run} run
 * @param {number} startedAt A file that has changed since cannot be compared.
 * @param {AbortSignal} signal
 */
export async function checkResults({ results }, startedAt, signal) {
  const all = [...results.values()];
  let changed = 0;
  for (let checked = 0; checked < all.length; checked += FILES_AT_ONCE) {
    showProgress('Checking', checked, all.length);
    const checks = all.slice(checked, checked + FILES_AT_ONCE).map(async ({ path, sha256 }) => {
      if ((await hashFile(path, signal)).sha256 === sha256) return;
      if (await changedSince(path, startedAt)) changed++;
      else throw new Error(`The hash of ${printable(path)} differs from a direct computation.`);
    });
    await Promise.all(checks);
  }
  if (changed > 0) say(`${count(changed, 'file')} changed meanwhile, and cannot be compared.`);
  say(`Checked ${count(all.length - changed, 'result')} against a direct computation: all equal.`);
}
