// What a seed decides about sagas and maps. A flow is one of those with all its descendants. A message's id is its
// flow's number and then its way down, as in `17.2.0`.
import { draw } from '../../support/random.mjs';
import { CHANNELS, LEASE } from './plan.mjs';

/** They share the slots of the other channels, so that failovers and migrations hit them. */
export const FLOW_CHANNELS = CHANNELS.map((name) => `{${name}}flows`);
/** The share of maps among the messages at each depth. The rest are sagas at the top, and leaves below. */
const MAPS = [0.3, 0.5, 0.15, 0];
/** More children than one script takes. */
const WIDE = 300;

/** `acts` is what is done to the message while it runs, after `pauseMs`. `isPurged` is about its dead letter. */
export function flowPlanOf(seed, id) {
  const [number, ...way] = id.split('.');
  const [kind, time, purge, pause] = draw(seed, 'flow', id);
  const isMap = kind < MAPS[way.length] && !/[a-z]/.test(id);
  const behaviourOf = isMap ? mapOf : way.length === 0 ? sagaOf : leafOf;
  return {
    // A child is always in another slot than its parent.
    channel: FLOW_CHANNELS[(Number(number) + way.length) % FLOW_CHANNELS.length],
    runMs: time < 0.002 ? 1.5 * LEASE : time < 0.2 ? Math.ceil(time * 100) : 0,
    sleepMs: Math.floor(pause * 1e6) % 40,
    // Most acts come within the few round trips that a parking takes.
    pauseMs: Math.floor(pause ** 4 * 100),
    isPurged: purge < 0.5,
    ...behaviourOf(draw(seed, 'behaviour', id), id),
  };
}

/** Only a few waits have a timeout, so a saga that misses its notification or its cancel is stuck. */
function sagaOf([fate, grouped, waits, declines], id) {
  const acts = fate < 0.05 ? ['cancel'] : fate < 0.15 ? ['notify', 'cancel'] : ['notify'];
  return {
    kind: 'saga',
    acts,
    timeout: fate > 0.85 ? Math.ceil((1 - fate) ** 2 * 10_000) : undefined,
    approvals: waits < 0.25 ? 2 : 1,
    isDeclinedOnce: declines < 0.1,
    // Neighbours share a group, so that they meet whatever the size of the run.
    options: { maxRetries: 1, ...(grouped < 0.3 && { group: `g${Math.floor(id / 30)}` }) },
  };
}

function mapOf([fate, size, settled, window], id) {
  const width = size < 0.002 && !id.includes('.') ? WIDE : Math.ceil(size * 4);
  return {
    kind: 'map',
    acts: fate < 0.06 ? ['cancel'] : [],
    children: Array.from({ length: width }, (_, index) => `${id}.${index}`),
    settled: settled < 0.4,
    concurrency: window < 0.3 ? Math.ceil(width / 3) : undefined,
    options: { maxRetries: settled > 0.7 ? 1 : 0 },
  };
}

/** One that fails `once` succeeds when its parent's retry replays it. */
function leafOf([fate, steps, grouped], id) {
  return {
    kind: steps < 0.5 ? 'leaf' : 'stepless',
    acts: fate > 0.95 ? ['cancel'] : [],
    fails: fate < 0.03 ? 'always' : fate < 0.1 ? 'once' : undefined,
    options: { maxRetries: 0, ...(grouped < 0.2 && { group: `leaves of ${Number.parseInt(id)}` }) },
  };
}
