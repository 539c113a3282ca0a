// Which repeats a fault explains. A cut link, a restart of Redis, a blocked event loop, a clean close, a slot
// migration, a freeze shorter than the lease and any fault of another process explain none.
import { LEASE } from './plan.mjs';
import { BEAT_MS } from './witness.mjs';

/** The ledger and Redis each round their times to a millisecond. */
export const ROUNDING_MS = 2;
/** How long an outcome may take to reach Redis, and a process to dial again or to notice a lost lease. */
export const GRACE_MS = LEASE / 2;
/** On a slow machine that takes until the process has had this many beats. A quick one has twice as many by then. */
const GRACE_BEATS = GRACE_MS / BEAT_MS / 2;

/** Pairs of runs of one attempt. A process that wakes may start its older delivery after the newer one. */
export function repeatsAmong(runs) {
  const ordered = runs.toSorted(
    (a, b) => a.retried - b.retried || a.deliveries - b.deliveries || a.startedAt - b.startedAt,
  );
  return ordered.flatMap((run, index) =>
    ordered[index + 1]?.retried === run.retried ? [[run, ordered[index + 1]]] : [],
  );
}

const touches = (run, { startedAt, endedAt }, graceAfter = (time) => time + GRACE_MS) =>
  run.startedAt <= graceAfter(endedAt) && graceAfter(run.endedAt ?? Infinity) >= startedAt;

export const touchesFailover = (run, faults) =>
  faults.some((fault) => fault.effect === 'failover' && touches(run, fault));

const feltBy = (actor, faults) => faults.filter((fault) => (fault.actor ?? actor) === actor);

/** The times for which the machine itself kept a process from Redis for a whole lease, as further faults. */
export function stallsAmong(beats, faults) {
  return Object.entries(beats).flatMap(([actor, times]) =>
    times.flatMap((startedAt, index) => {
      const endedAt = times[index + 1];
      if (!(endedAt - startedAt >= LEASE)) return [];
      const isPlanned = feltBy(actor, faults).some((f) => f.startedAt <= endedAt && f.endedAt >= startedAt);
      return isPlanned ? [] : [{ effect: 'isolation', actor, startedAt, endedAt }];
    }),
  );
}

/** Faults that follow each other too closely for a process to catch up in between count as one spell. */
function spellsOf(faults, graceAfter) {
  const spells = [];
  for (const { effect, startedAt, endedAt } of faults.toSorted((a, b) => a.startedAt - b.startedAt)) {
    if (spells.length === 0 || startedAt > graceAfter(spells.at(-1).endedAt))
      spells.push({ startedAt, endedAt, effects: [] });
    const spell = spells.at(-1);
    spell.endedAt = Math.max(spell.endedAt, endedAt);
    spell.effects.push(effect);
  }
  return spells;
}

/** Whether the process of `run` was killed, or cut off for a whole lease, while it had the message. */
function lostItsLease(run, faults, beats) {
  const felt = feltBy(run.actor, faults);
  const goneAt = Math.max(...felt.filter(({ actor }) => actor).map(({ endedAt }) => endedAt));
  const beatAfter = (time, count) => {
    const first = beats.findIndex((beat) => beat > time);
    return (first >= 0 && beats[first + count - 1]) || goneAt;
  };
  const graceAfter = (time) => Math.max(time + GRACE_MS, beatAfter(time, GRACE_BEATS));
  const backAt = (time) => Math.max(time, beatAfter(time, 1) - 2 * BEAT_MS);
  const costsTheLease = ({ effects, startedAt, endedAt }) =>
    effects.includes('death') || (effects.includes('isolation') && backAt(endedAt) - startedAt >= LEASE);
  return spellsOf(felt, graceAfter).some((spell) => costsTheLease(spell) && touches(run, spell, graceAfter));
}

/**
 * Whether a fault explains that `again` ran the same attempt as `run`. Either `run` lost its lease, and the new
 * delivery was counted; or a failover struck then. A batch that throws after it has lost one lease gives back the items
 * that it still has, and that is not counted.
 */
export function isExplained(run, again, faults, beats) {
  if (touchesFailover(run, faults)) return true;
  if (again.messageId !== run.messageId || (again.deliveries <= run.deliveries && !run.byThrow)) return false;
  return lostItsLease(run, faults, beats[run.actor]);
}
