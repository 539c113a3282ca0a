// One chaos run, from starting the servers to what the verdict needs.
import { setTimeout as sleep } from 'node:timers/promises';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { startRedis } from '../../../scripts/redis.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { seededRandom } from '../../support/random.mjs';
import { startCluster, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { Actor } from './actor.mjs';
import { FAULTS, planRounds } from './faults.mjs';
import { Feeder } from './feeder.mjs';
import { openLedger } from './ledger.mjs';
import { keysLeft } from './leftovers.mjs';
import { CHANNELS, LEASE, LIMITED_CHANNEL } from './plan.mjs';

const FLEET = { producer: 2, worker: 3, 'lone-worker': 1 };
const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
const SERVERS = {
  standalone: ({ volatile }) => startRedis({ args: volatile ? [] : DURABLE }),
  sentinel: () => startSentinel({ replicas: 2 }),
  cluster: () => startCluster({ shards: 3, replicas: 2 }),
};
const LONG_WAIT = { timeout: 120_000, interval: 100 };

async function hire(role, { servers, settings, ledgerDir, onCrash, cleanUps }) {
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
    const plan = { seed: settings.seed, groups: settings.groups };
    const actor = new Actor({ place, link, onCrash, role, plan, ledgerDir, options });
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
async function untilEmpty(operator) {
  let stats;
  let groups;
  const countLeft = async () => {
    stats = await Promise.all(CHANNELS.map((channel) => operator.stats(channel)));
    const messages = stats.reduce((sum, { waiting, active, delayed }) => sum + waiting + active + delayed, 0);
    if (messages > 0) return messages;
    groups = await Promise.all(CHANNELS.map((channel) => operator.channel(channel).groups()));
    return groups.flat().length;
  };
  for (let left = Infinity; left > 0;) {
    const before = left;
    const stuck = () => `what is stuck to go on: ${JSON.stringify({ stats, groups })}`;
    await until(async () => (left = await countLeft()) < before, stuck, LONG_WAIT);
    if (left > 0) await sleep(left > 10_000 ? 2000 : 100);
  }
}

/** Workers that keep up leave Redis empty, so a server that forgets needs one message that is sure to be in it. */
async function leaveHostage(operator, ledgerDir) {
  const answer = await operator.enqueue(CHANNELS[0], { number: -1 }, { delay: 3_600_000 });
  openLedger(ledgerDir, 'operator').confirmed(-1, answer);
}

async function play(stage, onFault) {
  const { servers, settings, cleanUps } = stage;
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
  const feeder = new Feeder(settings, producers);
  cleanUps.push(() => feeder.stop());

  const faults = [];
  async function inflict(planned) {
    const fault = { ...planned, actor: planned.actor?.name, startedAt: Date.now() };
    const target = { ...planned, servers, actors, loneWorker, operator, operatorLink };
    const outcome = await FAULTS[settings.topology][planned.kind](target);
    faults.push({ ...fault, endedAt: Date.now(), ...outcome });
    onFault(faults.at(-1));
  }
  for (const [index, round] of rounds.entries()) {
    // A slow machine gets longer rounds, so that the faults stay spread over all the messages.
    await until(
      () => feeder.confirmed >= feeder.target - settings.messages / rounds.length,
      'publishes',
      LONG_WAIT,
    );
    feeder.target = (settings.messages * (index + 1)) / rounds.length;
    await sleep(200 + random.below(LEASE / 2));
    await Promise.all(round.map(inflict));
  }
  feeder.target = settings.messages;
  await until(() => feeder.confirmed >= settings.messages, 'every message is published', LONG_WAIT);
  feeder.stop();
  await until(() => feeder.inFlight === 0, 'every publish is confirmed', LONG_WAIT);

  await untilEmpty(operator);
  const left = await Promise.all(CHANNELS.map((channel) => readDeadLetters(operator, channel)));
  const letters = [...faults.flatMap(({ purged = [] }) => purged), ...left.flat()];
  const deadLetters = letters.map(({ content, reason }) => ({ number: content.number, reason }));
  const keys = await keysLeft({ servers, operator });
  await Promise.all([...actors, loneWorker].map((actor) => actor.ask('close')));
  return { faults, deadLetters, keysLeft: keys };
}

/** Rejects when a process crashes by itself, or the queue stops making progress. */
export async function runStorm(settings, ledgerDir, onFault) {
  const servers = await SERVERS[settings.topology](settings);
  const cleanUps = [() => servers.dispose()];
  try {
    return await new Promise((resolve, onCrash) => {
      play({ servers, settings, ledgerDir, onCrash, cleanUps }, onFault).then(resolve, onCrash);
    });
  } finally {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
}
