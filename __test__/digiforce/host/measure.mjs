// `npm run bench:host`: workflows through a web process and two workers, on this adapter and on the reference.
import { cpus, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { startRedis } from '../../../scripts/redis.mjs';
import { withHost } from './prepare.mjs';
import { createWorkflow, trigger } from './workflow.mjs';

const ROUNDS = 3;
const LONE_EXECUTIONS = 30;
const BACKLOG = 200;

const ADAPTERS = {
  'this package': { QUEUE_ADAPTER: 'redis', USE_REFERENCE: '' },
  reference: { QUEUE_ADAPTER: '', USE_REFERENCE: '1' },
};

/** Runs in each process: notes when the workflow plugin publishes, and when its handler starts and ends. */
function addStopwatch(app, probe) {
  const { eventQueue } = app;
  const channel = 'workflow.pendingExecution';
  const event = eventQueue.events.get(channel);
  const publish = eventQueue.publish.bind(eventQueue);
  // The processes of one machine share this clock.
  const note = (type, { executionId }) =>
    process.send({ type, name: executionId, at: Number(process.hrtime.bigint() / 1000n) / 1000 });

  eventQueue.publish = (name, task, options) => {
    note('published', task);
    return publish(name, task, options);
  };
  eventQueue.unsubscribe(channel);
  eventQueue.subscribe(channel, {
    idle: () => probe.idle && event.idle(),
    async process(task, context) {
      note('handling', task);
      await event.process(task, context);
      note('handled', task);
    },
  });
}

async function useAdapter(hosts, variables) {
  for (const host of hosts) {
    await host.run((_, __, variables) => void Object.assign(process.env, variables), variables);
    await host.command('restart');
    await host.run(addStopwatch);
  }
  // The reference's last read for the old handler, which has no stopwatch, lasts a quarter of a second.
  await sleep(500);
}

function fleetOf(web, workers) {
  const hosts = [web, ...workers];
  const events = (type) => hosts.flatMap((host) => host.eventsOf(type));
  return {
    hosts,
    events,
    trigger: (count) => trigger(web, Array(count).fill({ name: 'measured' })),
    forget: () => hosts.forEach((host) => (host.events = [])),
    waitFor: (type, count) => web.until(() => events(type).length >= count, `${count} executions ${type}`),
    setIdle: (idle) =>
      Promise.all(workers.map((host) => host.run((_, probe, idle) => (probe.idle = idle), idle))),
  };
}

/** Milliseconds from publish to the handler's start, for executions that come one at a time. */
async function latencies(fleet) {
  fleet.forget();
  for (let count = 1; count <= LONE_EXECUTIONS; count++) {
    await sleep(20 + Math.random() * 20);
    await fleet.trigger(1);
    await fleet.waitFor('handled', count);
  }
  const published = new Map(fleet.events('published').map(({ name, at }) => [name, at]));
  return fleet.events('handling').map(({ name, at }) => at - published.get(name));
}

/** Executions a second while the workers work off a backlog, and the share of their time in the handler. */
async function throughput(fleet) {
  fleet.forget();
  await fleet.setIdle(false);
  await fleet.trigger(BACKLOG);
  await fleet.waitFor('published', BACKLOG);
  await fleet.setIdle(true);
  await fleet.waitFor('handled', BACKLOG);
  const [starts, ends] = ['handling', 'handled'].map((type) => fleet.events(type).map(({ at }) => at));
  const elapsed = Math.max(...ends) - Math.min(...starts);
  const handling = sum(ends) - sum(starts);
  return { rate: (BACKLOG * 1000) / elapsed, inHandler: handling / (elapsed * (fleet.hosts.length - 1)) };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

function summary(rounds) {
  const delays = rounds.flatMap((round) => round.delays);
  const rates = rounds.map(({ rate }) => Math.round(rate));
  return {
    'publish to start, p50 ms': percentile(delays, 0.5).toFixed(2),
    'p95 ms': percentile(delays, 0.95).toFixed(2),
    'executions/s': `${percentile(rates, 0.5)} (${Math.min(...rates)} to ${Math.max(...rates)})`,
    'time in the handler': `${Math.round(
      100 *
        percentile(
          rounds.map(({ inHandler }) => inHandler),
          0.5,
        ),
    )}%`,
  };
}

async function measure(site, plugin) {
  const web = await site.quickstart({ WORKER_MODE: '!' });
  await web.command('pm', 'enable', 'field-sort', 'workflow', plugin);
  await createWorkflow(web);
  const workers = await Promise.all([1, 2].map(() => site.start({ WORKER_MODE: 'workflow:process' })));
  const fleet = fleetOf(web, workers);

  const results = Object.fromEntries(Object.keys(ADAPTERS).map((name) => [name, []]));
  // The adapters take turns. Round 0 only warms the processes up.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [name, variables] of Object.entries(ADAPTERS)) {
      await useAdapter(fleet.hosts, variables);
      const speed = await throughput(fleet);
      if (round > 0) results[name].push({ ...speed, delays: await latencies(fleet) });
    }
  }
  console.table(Object.fromEntries(Object.entries(results).map(([name, rounds]) => [name, summary(rounds)])));
}

console.log(
  `${cpus().length} × ${cpus()[0].model}, Node.js ${process.version}, load ${loadavg()[0]} at the start`,
);
await withHost(async () => {
  const { createSite, PLUGIN } = await import('./site.mjs');
  const redis = await startRedis();
  const site = await createSite(redis.url, { env: { LOGGER_LEVEL: 'warn' } });
  try {
    await measure(site, PLUGIN);
  } finally {
    await site.dispose();
    await redis.dispose();
  }
});
