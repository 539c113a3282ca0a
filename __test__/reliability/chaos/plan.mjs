// What a seed decides. Every process derives the same plan for a message from its number alone.
import { draw } from '../../support/random.mjs';

export const LEASE = 1000;
export const BACKOFF_MS = 200;
/** Their slots lie in different thirds of a cluster. */
export const CHANNELS = ['a', 'b', 'c'];
/** With `--groups`, the first has only groups, the second limits too, and the third priorities and plain messages too. */
export const [GROUPED_CHANNEL, LIMITED_CHANNEL, PRIORITISED_CHANNEL] = CHANNELS;
/** It has one consumer, at concurrency 1. */
export const ORDERED_CHANNEL = 'ordered';

/** The settings of the limited channel. They are about what a round brings, so that they bind and the run still ends. */
export function limitsOf({ messages, faults }) {
  const max = Math.max(Math.round(messages / Math.max(faults, 1) / 10), 100);
  return {
    concurrency: Math.max(Math.round(max / 25), 8),
    rate: { max, per: 1000 },
    groups: { rate: { max: Math.round(max / 40), per: 1000 } },
  };
}

function placeOf(groups, share, pick) {
  const group = `g${Math.floor(pick * groups)}`;
  // One group has a fortieth of the limited channel, and so meets its rate.
  if (share < 0.1) return { channel: LIMITED_CHANNEL, group: share < 0.0025 ? 'busy' : group };
  if (share < 0.6) return { channel: GROUPED_CHANNEL, group };
  const priority = (Math.floor(share * 1e6) % 5) - 2;
  return { channel: PRIORITISED_CHANNEL, priority, ...(share < 0.95 && { group }) };
}

/** `runMs` is how long the handler takes, and `failures` how many of its attempts fail. */
export function planOf({ seed, groups }, number) {
  const [kind, size, share, pick] = draw(seed, number);
  const { channel, ...rules } =
    groups > 0 ? placeOf(groups, share, pick) : { channel: CHANNELS[number % CHANNELS.length] };
  const { runMs = 0, failures = 0, options } = behaviourOf(number, kind, size);
  return { channel, runMs, failures, options: { ...options, ...rules } };
}

/** A tenth of the messages fail. */
function behaviourOf(number, kind, size) {
  const backoff = { type: 'fixed', delay: BACKOFF_MS };
  if (kind < 0.02) return { options: { delay: Math.ceil(size * 2 * LEASE) } };
  if (kind < 0.04) return { options: { dedupe: { key: `${number}`, ttl: 3_600_000 } } };
  if (kind < 0.09) return { failures: 1, options: { maxRetries: 3 } };
  if (kind < 0.135) return { failures: 1, options: { maxRetries: 3, backoff } };
  if (kind < 0.14) return { failures: Infinity, options: { maxRetries: 1 } };
  if (kind < 0.142) return { runMs: (1 + 2 * size) * LEASE };
  return kind < 0.25 ? { runMs: 1 + size * 20 } : {};
}
