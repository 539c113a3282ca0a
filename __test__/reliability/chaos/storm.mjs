// One chaos run, from starting the servers to what the verdict needs.
import { setTimeout as sleep } from 'node:timers/promises';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { startRedis } from '../../../scripts/redis.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { seededRandom } from '../../support/random.mjs';
import { startCluster, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { Actor } from './actor.mjs';
import { Cues } from './cues.mjs';
import { FAULTS, planRounds } from './faults.mjs';
import { Feeder } from './feeder.mjs';
import { FLOW_CHANNELS } from './flow-plan.mjs';
import { openLedger } from './ledger.mjs';
import { keysLeft, openReceipts } from './leftovers.mjs';
import { BURST_CHANNELS, CHANNELS, LEASE, LIMITED_CHANNEL, planOf } from './plan.mjs';

const FLEET = { producer: 2, worker: 3, 'lone-worker': 1 };
const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
const SERVERS = {
  standalone: ({ volatile }) => startRedis({ args: volatile ? [] : DURABLE }),
  sentinel: () => startSentinel({ replicas: 2 }),
  cluster: () => startCluster({ shards: 3, replicas: 2 }),
};
const LONG_WAIT = { timeout: 120_000, interval: 100 };
/** A round waits while the flows' channels have more waiting messages than this. */
const MOST_WAITING = 2000;
const MESSAGES_PER_BURST = 200;
const MESSAGE_CHANNELS = [...CHANNELS, ...BURST_CHANNELS];

async function hire(role, { servers, settings, ledgerDir, onCrash, cues, cleanUps }) {
  const standalone = settings.topology === 'standalone';
  const actors = [];
  while (actors.length < FLEET[role]) {
    const link = standalone ? await startProxy(servers.url) : undefined;
    const options = {
      url: link?.url ?? servers.url,
      lease: LEASE,
      waitReplicas: standalone ? 0 : 1,
      connectionRetryMaxAttempts: 600,
      // Overflow would turn a slow machine's backlog into dead letters.
      maxLen: 10_000_000,
    };
    const place = `${role}-${actors.length}`;
    const plan = { seed: settings.seed, groups: settings.groups, flows: settings.flows };
    const onCue = (cue) => void cues.pass(cue);
    const actor = new Actor({ place, link, onCrash, onCue, role, plan, ledgerDir, options });
    cleanUps.push(() => actor.kill().then(() => link?.close()));
    actors.push(actor);
  }
  await Promise.all(actors.map((actor) => actor.start()));
  return actors;
}

async function connectOperator({ servers, settings, cleanUps }) {
  const standalone = settings.topology === 'standalone';
  const operatorLink = standalone ? await startProxy(servers.url) : undefined;
  const url = operatorLink?.url ?? servers.url;
  const operator = new RedisQueueAdapter({ url, waitReplicas: standalone ? 0 : 1, logger: {} });
  cleanUps.push(() => operator.close().then(() => operatorLink?.close()));
  await operator.connect();
  return { operator, operatorLink };
}

async function readDeadLetters(operator, channel) {
  const all = [];
  for (let after; ;) {
    const page = await operator.deadLetters(channel, { after, limit: 1000 });
    if (page.length === 0) return all;
    all.push(...page);
    after = page.at(-1).id;
  }
}

/** A slow machine may take any time over a backlog, as long as it shrinks. */
async function untilEmpty(operator, channels) {
  let stats;
  let groups;
  const countLeft = async () => {
    stats = await Promise.all(channels.map((channel) => operator.stats(channel)));
    const messages = stats.reduce(
      (sum, { waiting, active, delayed, parked }) => sum + waiting + active + delayed + parked,
      0,
    );
    if (messages > 0) return messages;
    groups = await Promise.all(channels.map((channel) => operator.channel(channel).groups()));
    return groups.flat().length;
  };
  for (let left = Infinity; left > 0;) {
    const before = left;
    const stuck = () => `what is stuck to go on: ${JSON.stringify({ stats, groups })}`;
    await until(async () => (left = await countLeft()) < before, stuck, LONG_WAIT);
    if (left > 0) await sleep(left > 10_000 ? 2000 : 100);
  }
}

/** Waits for the flows to end, and gives the messages that stay parked instead. */
async function stuckFlows(operator) {
  const stuck = [];
  await untilEmpty(operator, FLOW_CHANNELS).catch(async (error) => {
    for (const channel of FLOW_CHANNELS.map((name) => operator.channel(name))) {
      for (const { content, messageId } of await channel.parked())
        stuck.push({ id: content.id, status: await channel.status(messageId) });
    }
    if (stuck.length === 0) throw error;
  });
  return stuck;
}

/** A flow is much more work than its publish, and should meet the faults while it runs. */
async function letFlowsCatchUp(operator, feeder) {
  const hasCaughtUp = async () => {
    const stats = await Promise.all(FLOW_CHANNELS.map((channel) => operator.stats(channel)));
    feeder.isHeld = stats.reduce((sum, { waiting }) => sum + waiting, 0) > MOST_WAITING;
    return !feeder.isHeld;
  };
  await until(hasCaughtUp, 'the flows go on', LONG_WAIT);
}

function startFeeders(settings, producers) {
  const isSentTwice = (number) => planOf(settings, number).options.dedupe;
  const loads = [
    { total: settings.messages, command: 'publish', tickMs: 10, isSentTwice },
    { total: Math.ceil(settings.messages / MESSAGES_PER_BURST), command: 'publishBursts', tickMs: 250 },
  ];
  if (settings.flows > 0) loads.push({ total: settings.flows, command: 'publishFlows', tickMs: 50 });
  return loads.map((load) => new Feeder(producers, load));
}

/** Workers that keep up leave Redis empty, so a server that forgets needs one message that is sure to be in it. */
async function leaveHostage(operator, ledgerDir) {
  const answer = await operator.enqueue(CHANNELS[0], { number: -1 }, { delay: 3_600_000 });
  openLedger(ledgerDir, 'operator').confirmed(-1, answer);
}

async function play(stage, onFault) {
  const { servers, settings, cues, cleanUps } = stage;
  const [producers, workers, [loneWorker]] = await Promise.all(
    Object.keys(FLEET).map((role) => hire(role, stage)),
  );
  const { operator, operatorLink } = await connectOperator(stage);
  if (settings.limits) await operator.channel(LIMITED_CHANNEL).configure(settings.limits);
  if (settings.volatile) await leaveHostage(operator, stage.ledgerDir);
  const actors = [...producers, ...workers];
  const random = seededRandom(settings.seed);
  const { kinds, faults: count } = settings;
  const rounds = planRounds({ random, kinds, count, producers, workers, channels: CHANNELS });
  cues.producers = producers;
  const feeders = startFeeders(settings, producers);
  const stopFeeding = () => feeders.forEach((feeder) => feeder.stop());
  cleanUps.push(stopFeeding);

  const faults = [];
  async function inflict(planned) {
    const fault = { ...planned, actor: planned.actor?.name, startedAt: Date.now() };
    const target = { ...planned, servers, actors, loneWorker, operator, operatorLink };
    const outcome = await FAULTS[settings.topology][planned.kind](target);
    faults.push({ ...fault, endedAt: Date.now(), ...outcome });
    if (outcome.effect === 'failover') cues.repeatAfter(fault);
    onFault(faults.at(-1));
  }
  for (const [index, round] of rounds.entries()) {
    // A slow machine gets longer rounds, so that the faults stay spread over all the messages.
    await until(
      () => feeders.every(({ confirmed, target, total }) => confirmed >= target - total / rounds.length),
      'publishes',
      LONG_WAIT,
    );
    if (settings.flows > 0) await letFlowsCatchUp(operator, feeders.at(-1));
    for (const feeder of feeders) feeder.target = (feeder.total * (index + 1)) / rounds.length;
    await sleep(200 + random.below(LEASE / 2));
    await Promise.all(round.map(inflict));
  }
  for (const feeder of feeders) feeder.target = feeder.total;
  await until(
    () => feeders.every(({ confirmed, total }) => confirmed >= total),
    'every message is published',
    LONG_WAIT,
  );
  stopFeeding();
  await until(() => feeders.every(({ inFlight }) => inFlight === 0), 'every publish is confirmed', LONG_WAIT);

  await untilEmpty(operator, MESSAGE_CHANNELS);
  const stuck = settings.flows > 0 ? await stuckFlows(operator) : [];
  await until(() => cues.inFlight === 0, 'every cue is acted on', LONG_WAIT);
  const left = await Promise.all(MESSAGE_CHANNELS.map((channel) => readDeadLetters(operator, channel)));
  const letters = [...faults.flatMap(({ purged = [] }) => purged), ...left.flat()];
  const deadLetters = letters.map(({ content, reason }) => ({ number: content.number, reason }));
  const channels = settings.flows > 0 ? [...MESSAGE_CHANNELS, ...FLOW_CHANNELS] : MESSAGE_CHANNELS;
  const keys = await keysLeft({ servers, operator, channels });
  const receipts = await openReceipts({ servers, channels });
  // A close would wait for a handler that is stuck.
  if (stuck.length === 0) await Promise.all([...actors, loneWorker].map((actor) => actor.ask('close')));
  return { faults, deadLetters, keysLeft: keys, stuck, openReceipts: receipts };
}

/** Rejects when a process crashes by itself, or the queue stops making progress. */
export async function runStorm(settings, ledgerDir, onFault) {
  const servers = await SERVERS[settings.topology](settings);
  const cleanUps = [() => servers.dispose()];
  try {
    return await new Promise((resolve, onCrash) => {
      play({ servers, settings, ledgerDir, onCrash, cues: new Cues(), cleanUps }, onFault).then(
        resolve,
        onCrash,
      );
    });
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
}
