// Each fault does its harm, mends it, and returns its `effect`, by which explain.mjs judges repeats:
//   death     the actor's process is gone
//   isolation the actor could not reach Redis
//   hold-up   outcomes may have been written late, but no lease may be lost
//   failover  the channel's primary was replaced, and its last writes may be gone
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/wait.mjs';
import { BY_OPERATOR, ON_OPERATOR_LINK } from './operator.mjs';
import { LEASE } from './plan.mjs';

const ON_ACTOR = {
  async kill({ actor }) {
    await actor.kill();
    await actor.start();
    return { effect: 'death' };
  },
  async freeze({ actor, ms }) {
    actor.signal('SIGSTOP');
    await sleep(ms);
    actor.signal('SIGCONT');
    return { effect: 'isolation' };
  },
  async block({ actor, ms }) {
    await actor.ask('block', ms);
    return { effect: 'hold-up' };
  },
  async redeploy({ actor }) {
    await actor.redeploy();
    return { effect: 'hold-up' };
  },
};

const onLink =
  (harm) =>
  async ({ actor: { link }, ms }) => {
    link[harm]();
    await sleep(ms);
    link.restore();
    return { effect: 'isolation' };
  };

const ON_LINK = {
  cut({ actor }) {
    actor.link.cut();
    return { effect: 'hold-up' };
  },
  partition: onLink('refuse'),
  stall: onLink('stall'),
  'lose-replies': onLink('swallowReplies'),
};

const restart =
  (signal) =>
  async ({ servers, ms }) => {
    await servers.stop(signal);
    await sleep(ms);
    await servers.start();
    return { effect: 'hold-up' };
  };

/** The time from now until every producer and worker has worked on the channel. */
async function timeToResume({ actors, channel }) {
  const readyAt = Date.now();
  const lagging = () => actors.filter(({ workedAt }) => !(workedAt[channel] > readyAt));
  await until(
    () => lagging().length === 0,
    () => `${lagging().map(({ name }) => name)} resume work on channel ${channel}`,
    { timeout: 60_000 },
  );
  return Date.now() - readyAt;
}

/** The old primary returns only once work has resumed without it. */
const failover = (harm, mend) => async (target) => {
  const { servers, channel } = target;
  const old = await servers.primary(channel);
  await harm(old, target);
  await servers.primary(channel);
  const resumedAfterMs = await timeToResume(target);
  const endedAt = Date.now();
  await mend(old);
  await servers.settled();
  return { effect: 'failover', resumedAfterMs, endedAt };
};

/** On loopback a replica hardly lags. A wrong password keeps them all away, so the primary's last writes die with it. */
async function killAheadOfReplicas(old, { servers, ms }) {
  const follows = await Promise.all(servers.nodes.map((node) => node.follows(old)));
  const replicas = servers.nodes.filter((_, index) => follows[index]);
  const setPassword = (text) =>
    Promise.all(replicas.map((node) => node.call('CONFIG', 'SET', 'masterauth', text)));
  await setPassword('wrong');
  await old.call('CLIENT', 'KILL', 'TYPE', 'replica');
  await sleep(ms / 3);
  await old.kill();
  await setPassword('');
}

const ON_PRIMARY = {
  'primary-kill': failover(
    (old) => old.kill(),
    (old) => old.restart(),
  ),
  'primary-loss': failover(killAheadOfReplicas, (old) => old.restart()),
  'primary-freeze': failover(
    (old) => old.freeze(),
    (old) => old.thaw(),
  ),
  async 'primary-cut'({ servers, channel }) {
    await (await servers.primary(channel)).call('CLIENT', 'KILL', 'TYPE', 'normal');
    return { effect: 'hold-up' };
  },
};

/** A planned move loses no write, so it explains no repeat. */
const move = (start) => async (target) => {
  await start(target);
  const resumedAfterMs = await timeToResume(target);
  const endedAt = Date.now();
  await target.servers.settled();
  return { effect: 'hold-up', resumedAfterMs, endedAt };
};

const ON_CLUSTER = {
  'switch-over': move(({ servers, channel }) => servers.switchOver(channel)),
  migration: move(({ servers, channel, ms }) => {
    // Dedupe keys are many, so only the first steps are slow.
    const afterStep = (keysMoved) => keysMoved < 5 && sleep(ms / 5);
    return servers.migrateSlot(channel, { afterStep });
  }),
};

// Sentinel and Cluster tell clients their nodes' own addresses, so no proxy can stand between.
export const FAULTS = {
  standalone: {
    ...ON_ACTOR,
    ...BY_OPERATOR,
    ...ON_LINK,
    ...ON_OPERATOR_LINK,
    'redis-kill': restart('SIGKILL'),
    'redis-stop': restart('SIGTERM'),
  },
  sentinel: { ...ON_ACTOR, ...BY_OPERATOR, ...ON_PRIMARY },
  cluster: { ...ON_ACTOR, ...BY_OPERATOR, ...ON_PRIMARY, ...ON_CLUSTER },
};

const hitsOneActor = (kind) => kind in ON_ACTOR || kind in ON_LINK;

/** Rounds of one fault, or of two at once. Every kind has its turn before any has another. */
export function planRounds({ random, kinds, count, producers, workers, channels }) {
  const rounds = [];
  const deck = [];
  for (let planned = 0; planned < count; planned++) {
    if (deck.length === 0) deck.push(...kinds);
    const [kind] = deck.splice(random.below(deck.length), 1);
    const actor = hitsOneActor(kind) ? random.pick(random.below(4) === 0 ? producers : workers) : undefined;
    const fault = { kind, actor, channel: random.pick(channels), ms: 100 + random.below(3 * LEASE) };
    const last = rounds.at(-1);
    // The time to resume is measured with no other fault in its way.
    const canJoin =
      last?.length === 1 &&
      last[0].actor !== actor &&
      [last[0], fault].every((one) => !(one.kind in ON_PRIMARY || one.kind in ON_CLUSTER));
    if (canJoin && random.below(3) === 0) last.push(fault);
    else rounds.push([fault]);
  }
  return rounds;
}
