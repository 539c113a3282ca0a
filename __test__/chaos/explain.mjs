// Which repeats a fault explains. A cut link, a restart of Redis, a blocked event loop, a clean close, a slot
// migration, a freeze shorter than the lease and any fault of another process explain none.
import { LEASE } from './plan.mjs';

/** How long an outcome may take to reach Redis, and a process to dial again or to notice a lost lease. */
export const GRACE_MS = LEASE / 2;

const touches = (run, { startedAt, endedAt }) =>
  run.startedAt <= endedAt + GRACE_MS && (run.endedAt ?? Infinity) >= startedAt - GRACE_MS;

/** Faults that follow each other too closely for a process to catch up in between count as one spell. */
function spellsOf(faults) {
  const spells = [];
  for (const { effect, startedAt, endedAt } of faults.toSorted((a, b) => a.startedAt - b.startedAt)) {
    if (!(startedAt <= spells.at(-1)?.endedAt + GRACE_MS)) spells.push({ startedAt, endedAt, effects: [] });
    const spell = spells.at(-1);
    spell.endedAt = Math.max(spell.endedAt, endedAt);
    spell.effects.push(effect);
  }
  return spells;
}

const costsTheLease = ({ effects, startedAt, endedAt }) =>
  effects.includes('death') || (effects.includes('isolation') && endedAt - startedAt >= LEASE);

/**
 * Whether a fault explains that `again` ran the same attempt as `run`. Either the process of `run` was killed, or
 * cut off for a whole lease, while it had the message, and the new delivery was counted; or a failover struck then.
 */
export function isExplained(run, again, faults) {
  if (faults.some((fault) => fault.effect === 'failover' && touches(run, fault))) return true;
  if (again.messageId !== run.messageId || again.deliveries <= run.deliveries) return false;
  const felt = faults.filter(({ actor }) => actor === undefined || actor === run.actor);
  return spellsOf(felt).some((spell) => costsTheLease(spell) && touches(run, spell));
}
