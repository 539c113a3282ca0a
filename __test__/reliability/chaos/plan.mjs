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
/** The channels with batch handlers, and their settings. They share the slots of the first three. */
export const BATCHES = {
  '{a}mixed': { size: 25, wait: 20, concurrency: 4 },
  '{b}by-group': { size: 500, wait: 250, concurrency: 4, by: 'group' },
  '{c}split': { size: 16, concurrency: 4, onError: 'split' },
};
export const ISOLATED_CHANNEL = '{a}isolated';
/** These get their messages in bursts, since a trickle would make batches of one. */
export const BURST_CHANNELS = [...Object.keys(BATCHES), ISOLATED_CHANNEL];

/** The numbers of the bursts' messages start here, and each burst has a span of its own. */
const [FIRST_OF_BURSTS, BURST_SPAN] = [1e10, 1000];
const BURST_GROUPS = 20;

/** One in five of the channel with `by: 'group'`: more of one group than a request brings. */
const isLarge = (burst) => burst % (5 * BURST_CHANNELS.length) === 1;
const channelOf = (burst) => BURST_CHANNELS[burst % BURST_CHANNELS.length];

/** The numbers of a burst's messages. */
export function burstOf({ seed }, burst) {
  const [size] = draw(seed, 'burst', burst);
  const most = channelOf(burst) === ISOLATED_CHANNEL ? 10 : 40;
  const length = Math.ceil(isLarge(burst) ? 300 + size * 300 : size * most);
  return Array.from({ length }, (_, index) => FIRST_OF_BURSTS + burst * BURST_SPAN + index);
}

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
  if (number >= FIRST_OF_BURSTS) return planInBurst(seed, number);
  const [kind, size, share, pick] = draw(seed, number);
  const { channel, ...rules } =
    groups > 0 ? placeOf(groups, share, pick) : { channel: CHANNELS[number % CHANNELS.length] };
  const { runMs = 0, failures = 0, options } = behaviourOf(number, kind, size);
  return { channel, runMs, failures, options: { ...options, ...rules } };
}

/** A failure in a batch `throws`, or else is the item's verdict. That of a child may have another `ending` than a throw. */
function planInBurst(seed, number) {
  const [kind, size, share, pick] = draw(seed, number);
  const burst = Math.floor((number - FIRST_OF_BURSTS) / BURST_SPAN);
  const channel = channelOf(burst);
  // Each throw gives back the rest of a large batch, so few of its messages are special.
  const { runMs = 0, failures = 0, options } = behaviourOf(number, isLarge(burst) ? kind * 25 : kind, size);
  // A burst has three groups and some plain messages, unless it is large.
  const place = isLarge(burst) ? 0 : Math.floor(share * 4);
  const group =
    place < 3 ? `g${(Math.floor(burst / BURST_CHANNELS.length) + place) % BURST_GROUPS}` : undefined;
  // A throw also fails the items beside the culprit, so most have retries.
  const plan = { channel, runMs, failures, options: { maxRetries: size < 0.9 ? 3 : 0, ...options, group } };
  if (channel !== ISOLATED_CHANNEL) return { ...plan, throws: pick < 0.5 };
  // By turns and not by chance, so that even a short run has both.
  const turn = number % BURST_SPAN === 0 && Math.floor(burst / BURST_CHANNELS.length) % 5;
  if (turn === 0) return { ...plan, ending: 'exit', failures: 1, options: { maxRetries: 1, group } };
  // No retry, since a slow machine may kill the child before it has written that it began.
  if (turn === 1)
    return { ...plan, ending: 'spin', failures: Infinity, options: { timeout: LEASE / 2, group } };
  return plan;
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
