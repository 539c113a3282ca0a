// A web-only process and two workers, with the host's workflow, async task and notification plugins.
// Each test starts where the one before it ended. This is the longest file, so its name makes it start first.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { range } from '../../support/lists.mjs';
import { connectQueue } from '../../support/queue.mjs';
import { addEntry, GROUP, keyOf, redisForFile, streamEntries } from '../../support/redis.mjs';
import { createSite, PLUGIN, PROBE_CHANNEL } from './site.mjs';
import {
  createTask,
  createWorkflow,
  executions,
  resume,
  TASK_CHANNEL,
  taskStatus,
  trigger,
  untilStatus,
  WORKFLOW_CHANNEL,
} from './workflow.mjs';

const HOST_PLUGINS =
  'field-sort,workflow,workflow-delay,async-task-manager,notification-manager,workflow-notification';
const WORKER = { WORKER_MODE: 'workflow:process,async-task:process' };
/** The host's 15 s, and the second for which a handler may ignore its signal. */
const PAST_TIMEOUT_MS = 17_000;
const SECOND_NODE = { type: 'probe', config: { suffix: ', second node' } };
const MANUAL_NODE = { type: 'probe', config: { waits: true } };

const redis = await redisForFile();
const site = await createSite(redis.url, {
  env: { PRESET_PLUGINS: `${HOST_PLUGINS},${PLUGIN}`, QUEUE_LEASE: '4000', QUEUE_FOREIGN_LEASE: '1000' },
});
after(() => site.dispose());
/** Like the standalone command, it has Redis and no database. */
const outside = await connectQueue({ after }, { url: redis.url });
const channel = outside.channel(WORKFLOW_CHANNEL);

let web;
let workers;

before(async () => {
  web = await site.quickstart({ WORKER_MODE: '!' });
  await createWorkflow(web);
  await createWorkflow(web, 'two nodes', [{ type: 'probe' }, SECOND_NODE]);
  await createWorkflow(web, 'manual', [MANUAL_NODE, { type: 'probe' }]);
  await createWorkflow(web, 'two manuals', [MANUAL_NODE, { type: 'probe' }, MANUAL_NODE]);
  const delay = { type: 'delay', config: { duration: 3600, endStatus: 1 } };
  await createWorkflow(web, 'delay', [delay, { type: 'probe' }, MANUAL_NODE]);
  await createWorkflow(web, 'branches', [{ type: 'fork', branches: [delay, { type: 'probe' }] }]);
  await createWorkflow(web, 'notify', [
    { type: 'notification', config: { content: '{{$context.data.name}}' } },
  ]);
  // For the first test. A worker that starts with a limit can not be late to hear of it.
  await channel.configure({ rate: { max: 1, per: 3_600_000, burst: 2 } });
  // A worker looks for waiting executions in the database when it starts, so all start before the first one.
  workers = await Promise.all([site.start(WORKER), site.start(WORKER)]);
});

const jobs = (name, count) => range(count).map((index) => ({ name: `${name} ${index}` }));
const live = () => workers.filter(({ exit }) => !exit);
const eventsOf = (type, name) => workers.flatMap((worker) => worker.eventsOf(type, name));
const runnerOf = (name) =>
  web.until(() => workers.find((worker) => worker.eventsOf('started', name)[0]), `${name} to start`);
const release = (worker, name) => worker.run((_, probe, name) => probe.release(name), name);
const enqueue = (message) =>
  web.run((app, _, message) => app.pm.get('workflow').dispatcher.enqueue(message), message);
const letters = (name = WORKFLOW_CHANNEL) => outside.deadLetters(name);

function untilCounts(expected, name = WORKFLOW_CHANNEL) {
  const has = async () => {
    const stats = await outside.stats(name);
    return Object.entries(expected).every(([count, value]) => stats[count] === value);
  };
  return web.until(has, `${name} to have ${JSON.stringify(expected)}`);
}
const untilEmpty = () => untilCounts({ waiting: 0, active: 0, delayed: 0 });

/** Calls a method of `plugin.channel(name)`. */
function call(host, name, method, ...args) {
  const inHost = (app, _, plugin, name, method, args) =>
    app.pm
      .get(plugin)
      .channel(name.slice('main.'.length))
      [method](...args);
  return host.run(inHost, PLUGIN, name, method, args);
}

/** An instance obeys its own pause at once. */
async function pause(name = WORKFLOW_CHANNEL) {
  for (const host of [web, ...live()]) await call(host, name, 'pause');
}

function dashboard(body) {
  return web.run(
    async (app, _, body) => {
      const context = { method: 'POST', request: { body } };
      await app.resourceManager.getAction('redisQueue', 'dashboard').getHandler()(context, async () => {});
      return context.body;
    },
    { channel: WORKFLOW_CHANNEL, ...body },
  );
}

/** What the host does at each start, and every five minutes. */
const publishAgain = () => live()[0].run((app) => app.pm.get('workflow').recover());

test('limits hold for the workflow channel, whose plugin knows nothing of them', async () => {
  const limited = jobs('limited', 8);
  await trigger(web, limited);
  await untilCounts({ waiting: 6, active: 0 });
  await untilStatus(web, limited.slice(0, 2), 'resolved');

  await channel.configure({ rate: null, concurrency: 1 });
  await untilStatus(web, limited, 'resolved');
  await web.until(() => eventsOf('finished').length === 8, 'every report');
  const timeOf = (type, index) => eventsOf(type, limited[index].name)[0].at;
  for (const index of [3, 4, 5, 6, 7])
    assert.ok(timeOf('started', index) >= timeOf('finished', index - 1), 'one at a time, in order');
  await channel.configure({ concurrency: null });
});

test('each execution runs once, on a worker', async () => {
  const many = jobs('execution', 20);
  await trigger(web, many);
  await untilStatus(web, many, 'resolved');
  await untilEmpty();
  await web.until(() => many.every(({ name }) => eventsOf('finished', name)[0]), 'every report');
  for (const { name } of many) assert.equal(eventsOf('started', name).length, 1, name);
  assert.deepEqual(web.eventsOf('started'), []);
});

describe('while one worker runs a long workflow', () => {
  const long = { name: 'long', hold: true };
  let longTask;
  before(async () => {
    await trigger(web, [long], 'two nodes');
    await web.publish({ name: 'long job', hold: true });
    longTask = await createTask(web, { name: 'long task', hold: true });
    for (const name of ['long', 'long job', 'long task']) await runnerOf(name);
  });
  const untilOnlyThat = () => untilCounts({ waiting: 0, active: 1, delayed: 0 });

  /** Triggers on the paused channel, and gives the executions. */
  async function queueUp(waiting, title) {
    await pause();
    await trigger(web, waiting, title);
    await untilCounts({ waiting: waiting.length });
    return untilStatus(web, waiting, 'queueing');
  }

  async function assertCancelled(cancelled, spared = []) {
    const all = await executions(web);
    for (const { name } of cancelled)
      assert.deepEqual([name, all[name].status, all[name].reason], [name, 'aborted', 'manual_cancel']);
    await publishAgain();
    await channel.resume();
    await untilStatus(web, spared, 'resolved');
    await untilOnlyThat();
    for (const { name } of cancelled) assert.deepEqual(eventsOf('started', name), []);
  }

  /** Gives executions that have no message, so that a test can give them one. */
  function createExecutions(queueing) {
    return web.run(async (app, _, jobs) => {
      const workflow = await app.db.getModel('workflows').findOne({ where: { title: 'plain' } });
      const create = (data) => workflow.createExecution({ context: { data }, status: null });
      return (await Promise.all(jobs.map(create))).map(({ id }) => id);
    }, queueing);
  }

  async function addLetter(executionId, error, more) {
    const fields = {
      content: JSON.stringify({ executionId, ...more }),
      options: '{}',
      reason: 'failed',
      error,
    };
    return addEntry(redis.client, keyOf(WORKFLOW_CHANNEL, 'deadletter'), fields);
  }

  /** Takes the one waiting message for a consumer that renews nothing, like a process that has died. */
  async function dieHolding() {
    await untilCounts({ waiting: 1 });
    const stream = { key: WORKFLOW_CHANNEL, id: '>' };
    const read = () => redis.client.xReadGroup(GROUP, 'dead', stream, { COUNT: 1 });
    const [{ messages }] = await web.until(read, 'the message');
    return JSON.parse(messages[0].message.content);
  }

  test('a waiting execution has one message, however often the host publishes it', async () => {
    const waiting = jobs('paused', 2);
    const [{ id }] = await queueUp(waiting);
    await publishAgain();
    await publishAgain();
    await untilCounts({ waiting: 2, active: 1 });
    const { fields } = (await streamEntries(redis.client, WORKFLOW_CHANNEL)).at(-2);
    assert.deepEqual(JSON.parse(fields.content), { executionId: id });
    assert.deepEqual(Object.keys(JSON.parse(fields.options)).sort(), ['maxRetries', 'timeout', 'timestamp']);
    await channel.resume();
    await untilStatus(web, waiting, 'resolved');
    await untilOnlyThat();
  });

  test('a resume is no duplicate of the start, nor of another resume', async () => {
    const [{ id: executionId }] = await queueUp([{ name: 'resumed early' }]);
    for (const more of [{ jobId: 1 }, { jobId: 1 }, { rerun: {} }]) await enqueue({ executionId, ...more });
    await untilCounts({ waiting: 4 });
    await channel.resume();
    await untilOnlyThat();
  });

  test('cancelling a waiting message cancels its execution', async () => {
    const waiting = jobs('cancelled', 3);
    await queueUp(waiting);
    const [first, second] = await channel.waiting();
    assert.deepEqual(await dashboard({ action: 'cancel', id: first.messageId }), { result: 'removed' });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'cancel', second.messageId), 'removed');
    await assertCancelled(waiting.slice(0, 2), waiting.slice(2));
  });

  test('purging by id, by error and up to a cutoff cancels the executions of just those letters', async () => {
    await pause();
    const dead = jobs('purged', 4);
    const ids = await createExecutions(dead);
    await addLetter(ids[0], 'one');
    const [{ id: named }] = await channel.deadLetters();
    await addLetter(ids[1], 'another');
    await addLetter(ids[2], 'one');
    const statuses = async () => {
      const all = await executions(web);
      return dead.map(({ name }) => all[name].status).join(' ');
    };

    assert.ok(
      (await dashboard({ action: 'purge', messages: { all: true, cutoff: `${named}/wrong` } })).error,
    );
    assert.equal(await statuses(), 'queueing queueing queueing queueing');
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'purge', [named, 'no id']), 1);
    assert.equal(await statuses(), 'aborted queueing queueing queueing');
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'purge', { error: 'another' }), 1);
    assert.equal(await statuses(), 'aborted aborted queueing queueing');

    const { cutoff } = (await dashboard({ action: 'choose', place: 'dead' })).result;
    await addLetter(ids[3], 'after the question');
    assert.deepEqual(await dashboard({ action: 'purge', messages: { all: true, cutoff } }), { result: 1 });
    await assertCancelled(dead.slice(0, 3), dead.slice(3));
    await channel.purge({ all: true });
  });

  test('removing delayed messages and clearing the channel cancel their executions', async () => {
    await pause();
    const [removed, delayed, ...waiting] = jobs('cleared', 4);
    const ids = await createExecutions([removed, delayed, ...waiting]);
    const publish = (executionId, options) => outside.publish(WORKFLOW_CHANNEL, { executionId }, options);
    await publish(ids[0], { delay: 3_600_000 });
    const { cutoff } = (await dashboard({ action: 'choose', place: 'delayed' })).result;
    await publish(ids[1], { delay: 3_600_000 });
    assert.deepEqual(await dashboard({ action: 'removeDelayed', messages: { all: true, cutoff } }), {
      result: 1,
    });
    assert.equal((await executions(web))[delayed.name].status, 'queueing');

    // More than one step reads, with an execution at each end.
    await Promise.all([ids[2], ...range(300).map(() => null), ids[3]].map((id) => publish(id)));
    await untilCounts({ waiting: 302 });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'clear'), 303);
    await assertCancelled([removed, delayed, ...waiting]);
  });

  test('clearing the channel cancels an execution whose message was read ahead, and no running one', async (t) => {
    const [busy, readAhead] = [{ name: 'keeps the other worker busy', hold: true }, { name: 'read ahead' }];
    await trigger(web, [busy]);
    const worker = await runnerOf(busy.name);
    const [executionId] = await createExecutions([readAhead]);
    const reader = await connectQueue(t, { url: redis.url, instanceId: 'reader' });
    let isIdle = true;
    reader.subscribe(WORKFLOW_CHANNEL, { idle: () => isIdle, interval: 3_600_000, process: assert.fail });
    await web.until(
      async () => (await channel.stats()).consumers.some(({ name }) => name === 'reader'),
      'the reader',
    );
    isIdle = false;
    await outside.publish(WORKFLOW_CHANNEL, { executionId });
    await untilCounts({ waiting: 0, active: 3 });

    assert.equal(await call(web, WORKFLOW_CHANNEL, 'clear'), 1);
    await reader.close();
    await release(worker, busy.name);
    await untilStatus(web, [busy], 'resolved');
    await assertCancelled([readAhead]);
  });

  test('cancelling a waiting task cancels it in the host', async () => {
    await pause(TASK_CHANNEL);
    const id = await createTask(web, { name: 'cancelled task' });
    const waiting = async () => (await outside.channel(TASK_CHANNEL).waiting())[0];
    const { messageId } = await web.until(waiting, 'its message');
    await call(web, TASK_CHANNEL, 'cancel', messageId);
    assert.equal(await taskStatus(web, id), 'cancelled');
    await outside.resume(TASK_CHANNEL);
  });

  test('recovery runs what had not begun, and leaves alone what waits at a node', async () => {
    const job = { name: 'recovered' };
    const [execution] = await queueUp([job], 'manual');
    const start = await dieHolding();
    // The process had brought it to the manual node, and died before it said so.
    await web.run((app, _, message) => app.pm.get('workflow').dispatcher.onQueueTask(message), start);
    await channel.resume();
    await untilOnlyThat();
    await untilStatus(web, [job], 'started');

    await addLetter(execution.id, 'from before the host published it again');
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'purge', { all: true }), 1);
    await untilStatus(web, [job], 'started');

    await pause();
    await resume(web, execution);
    await dieHolding();
    await channel.resume();
    await untilStatus(web, [job], 'resolved');
    await untilOnlyThat();

    await queueUp([{ name: 'read ahead' }]);
    await dieHolding();
    await channel.resume();
    await untilStatus(web, [{ name: 'read ahead' }], 'resolved');
    await untilOnlyThat();
    assert.deepEqual(await letters(), []);
  });

  test('recovery of a second message leaves alone an execution that a live process runs', async () => {
    await pause();
    const [{ id: executionId }] = await untilStatus(web, [long], 'started');
    const twin = await outside.enqueue(WORKFLOW_CHANNEL, { executionId });
    await dieHolding();
    await channel.resume();
    await untilCounts({ delayed: 1 });
    assert.equal((await executions(web)).long.status, 'started');
    await channel.cancel(twin.id);
    await untilOnlyThat();
  });

  /** Gives an execution that waits at its first node. */
  async function park(job, title) {
    await trigger(web, [job], title);
    const [execution] = await untilStatus(web, [job], 'started');
    await untilOnlyThat();
    return execution;
  }

  async function assertWaits(job) {
    await untilOnlyThat();
    const { status, reason } = (await executions(web))[job.name];
    assert.deepEqual([status, reason, await letters()], ['started', null, []]);
  }

  test('deleting a resume cancels its execution, unless that has gone on without it', async () => {
    const job = { name: 'stale resume' };
    const execution = await park(job, 'two manuals');
    const first = await resume(web, execution);
    await runnerOf(job.name);
    await untilOnlyThat();
    await addLetter(execution.id, 'stale', first);
    await addLetter(execution.id, 'never needed', { rerun: {} });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'purge', { all: true }), 2);
    await assertWaits(job);

    await pause();
    await resume(web, execution);
    await untilCounts({ waiting: 1 });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'clear'), 1);
    await channel.resume();
    assert.equal((await executions(web))[job.name].reason, 'manual_cancel');
  });

  test('deleting a second message leaves alone the run of the first', async () => {
    const job = { name: 'twin deleted', hold: true };
    const message = await resume(web, await park(job, 'delay'));
    const worker = await runnerOf(job.name);
    await outside.publish(WORKFLOW_CHANNEL, message, { delay: 3_600_000 });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'removeDelayed', { all: true }), 1);
    const twin = await outside.enqueue(WORKFLOW_CHANNEL, message, { delay: 3_600_000 });
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'cancel', twin.id), 'removed');
    await release(worker, job.name);
    await assertWaits(job);

    await outside.publish(TASK_CHANNEL, { id: longTask }, { delay: 3_600_000 });
    assert.equal(await call(web, TASK_CHANNEL, 'removeDelayed', { all: true }), 1);
    assert.equal(await taskStatus(web, longTask), 'running');
  });

  test('a delay node that a starting process resumes again goes on once', async () => {
    const job = { name: 'resumed twice' };
    const execution = await park(job, 'delay');
    await pause();
    await resume(web, execution);
    await web.run((app) => app.pm.get('workflow').instructions.get('delay').load());
    await untilCounts({ waiting: 2 });
    await channel.resume();
    await assertWaits(job);
    assert.equal(eventsOf('started', job.name).length, 1);
  });

  test('a resume or a rerun runs once, however it comes again, and its execution goes on waiting', async () => {
    const job = { name: 'repeated' };
    const { id: executionId } = await park(job, 'manual');
    const jobsOf = (app, _, executionId) => app.db.getModel('jobs').findAll({ where: { executionId } });
    const [{ id: jobId }] = await web.run(jobsOf, executionId);

    // The job stays pending and gets no successor, as in a sequential approval.
    for (const message of [{ jobId }, { jobId }, { rerun: {} }]) {
      await pause();
      await enqueue({ executionId, ...message });
      await untilCounts({ waiting: 1 });
      const { id: messageId, fields } = (await streamEntries(redis.client, WORKFLOW_CHANNEL)).at(-1);
      const repeat = () => redis.client.xAdd(WORKFLOW_CHANNEL, '*', { ...fields, messageId });
      if (message.rerun) await dieHolding();
      await channel.resume();
      await assertWaits(job);

      // As after a failover, and then as after a kill before the acknowledgement.
      await repeat();
      await assertWaits(job);
      if (message.rerun) break;
      await pause();
      await repeat();
      await dieHolding();
      await channel.resume();
      await assertWaits(job);
    }
    assert.equal(eventsOf('resumed', job.name).length, 2);
    assert.equal((await web.run(jobsOf, executionId)).length, 2);
  });

  test("a notification node's message arrives, though it holds functions", async () => {
    await trigger(web, [{ name: 'Dear user' }], 'notify');
    const sent = () => web.run((app) => app.db.getRepository('notificationSendLogs').findOne());
    assert.equal((await web.until(sent, "the notification's log")).message.content, 'Dear user');
  });

  test("past the host's timeout it is running, and not hung", async () => {
    for (const name of [WORKFLOW_CHANNEL, TASK_CHANNEL, PROBE_CHANNEL]) {
      const old = async () => (await outside.pending(name)).find(({ heldMs }) => heldMs > PAST_TIMEOUT_MS);
      const { stage, hung } = await web.until(old, `a long run on ${name}`);
      assert.deepEqual([name, stage, hung], [name, 'running', undefined]);
    }
    for (const worker of workers) {
      const health = await worker.run((app, _, name) => app.pm.get(name).queue.health(), PLUGIN);
      assert.deepEqual([health.status, health.hungHandlers], ['ok', 0]);
    }
  });

  test('even then a cancel stops it, and a task, also from a program with no database', async () => {
    for (const name of [WORKFLOW_CHANNEL, TASK_CHANNEL]) {
      const [{ messageId }] = await outside.pending(name);
      assert.equal(await outside.channel(name).cancel(messageId), 'signalled');
    }
    const [{ reason }] = await untilStatus(web, [long], 'aborted');
    assert.equal(reason, 'manual_cancel');
    await web.until(() => eventsOf('aborted', 'long task')[0], "the task's signal");
    await web.until(async () => (await taskStatus(web, longTask)) === 'cancelled', 'the task to end');
    await Promise.all(workers.map((worker) => release(worker)));
    await untilEmpty();
    await untilCounts({ active: 0 }, PROBE_CHANNEL);
    assert.deepEqual([eventsOf('started', 'long, second node'), await letters()], [[], []]);
  });
});

/** Asserts that the execution has ended, and that the channel's dead letters are its own. */
async function assertCrashed(job) {
  await untilEmpty();
  const { id, status, reason } = (await executions(web))[job.name];
  assert.deepEqual([status, reason], ['aborted', 'crashed']);
  const [letter, ...others] = await letters();
  for (const { reason, error } of [letter, ...others])
    assert.match(`${reason}: ${error}`, new RegExp(`^crashed: .*workflow execution ${id}\\b`));
  assert.equal(eventsOf('started', job.name).length, 1);
  return letter;
}

test('a run that outlives its message goes on alone, also through a stop', async () => {
  const job = { name: 'outlived', hold: true };
  await trigger(web, [job], 'two manuals');
  await resume(web, (await untilStatus(web, [job], 'started'))[0]);
  const worker = await runnerOf(job.name);
  assert.equal(await outside.requeue(WORKFLOW_CHANNEL, { all: true }), 1);
  await untilCounts({ delayed: 1 });

  await worker.run((app, probe, name) => {
    // The run ends when the stop has nothing else to wait for.
    const { queue } = app.pm.get(name);
    const drain = queue.drain.bind(queue);
    queue.drain = () => drain({ timeout: 1 }).then(() => probe.release());
  }, PLUGIN);
  worker.signal('SIGTERM');
  await worker.waitForExit();
  workers.push(await site.start(WORKER));
  await untilEmpty();
  const { status, reason } = (await executions(web))[job.name];
  assert.deepEqual([status, reason, await letters()], ['started', null, []]);
  assert.equal(eventsOf('started', job.name).length, 1);
});

test('a run stops when another process ends its execution, though the queue tells it nothing', async () => {
  const job = { name: 'ended elsewhere', hold: true };
  await trigger(web, [job], 'two nodes');
  const worker = await runnerOf(job.name);
  const end = (app, _, id) =>
    app.db.getModel('executions').update({ status: -3, reason: 'crashed' }, { where: { id } });
  await web.run(end, (await executions(web))[job.name].id);
  await worker.waitForEvent('aborted', job.name);
  await release(worker);
  await assertCrashed(job);
  assert.deepEqual(eventsOf('started', `${job.name}, second node`), []);
  await channel.purge({ all: true });
});

test('a run that has been silent for a minute is dead, though no message was recovered', async () => {
  const job = { name: 'silent' };
  await trigger(web, [job], 'two manuals');
  const [execution] = await untilStatus(web, [job], 'started');
  await resume(web, execution);
  await runnerOf(job.name);
  await untilEmpty();
  const then = new Date(Date.now() - 61_000).toISOString();
  const mark = (app, _, id, reason) => app.db.getModel('executions').update({ reason }, { where: { id } });
  await web.run(mark, execution.id, `running since ${then} for queue message 1-0, seen ${then}`);
  await resume(web, execution);
  await assertCrashed(job);
  await channel.purge({ all: true });
});

test('a process that was taken for dead runs no further node, though its node ends as it wakes', async () => {
  const job = { name: 'frozen' };
  await createWorkflow(web, 'freezes', [{ type: 'probe', config: { freezes: true } }, SECOND_NODE]);
  await trigger(web, [job], 'freezes');
  const worker = await runnerOf(job.name);
  await assertCrashed(job).finally(() => worker.signal('SIGCONT'));
  await worker.until(() => worker.run((app) => app.pm.get('workflow').dispatcher.idle), 'the run to end');
  assert.deepEqual(eventsOf('started', 'frozen, second node'), []);
  await channel.purge({ all: true });
});

describe('after a kill in one branch, while the other has saved its delay', () => {
  const killed = { name: 'killed', hold: true };
  let task;
  let survivor;
  before(async () => {
    await trigger(web, [killed], 'branches');
    const victim = await runnerOf(killed.name);
    survivor = live().find((worker) => worker !== victim);
    const setIdle = (idle) =>
      survivor.run((app, probe, idle) => {
        probe.idle = idle;
        app.container.get('AsyncTaskManager').concurrency = idle ? 3 : 0;
      }, idle);
    await setIdle(false);
    await web.publish({ name: 'killed job', hold: true });
    task = await createTask(web, { name: 'killed task', hold: true });
    for (const name of ['killed job', 'killed task']) await victim.waitForEvent('started', name);
    await setIdle(true);
    await victim.kill();
  });

  test('a job of any other channel runs again', async () => {
    await survivor.waitForEvent('started', 'killed job');
    const runs = eventsOf('started', 'killed job');
    assert.deepEqual(runs.map(({ deliveries }) => deliveries).sort(), [1, 2]);
    assert.equal(runs[0].messageId, runs[1].messageId);
    await release(survivor);
  });

  test('the execution has ended, with a crashed dead letter that a replay brings back', async () => {
    const letter = await assertCrashed(killed);
    assert.equal((await channel.replay([letter.id])).replayed, 1);
    assert.notEqual((await assertCrashed(killed)).id, letter.id);
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'purge', { all: true }), 1);
    assert.equal((await executions(web)).killed.reason, 'crashed');
  });

  test('the async task has failed, with a crashed dead letter', async () => {
    await untilCounts({ dead: 1 }, TASK_CHANNEL);
    const [{ reason, error }] = await letters(TASK_CHANNEL);
    assert.deepEqual([reason, await taskStatus(web, task)], ['crashed', 'failed']);
    assert.match(error, new RegExp(`async task ${task}`));
    assert.equal(eventsOf('started', 'killed task').length, 1);
  });
});

test('a kill in a resumed run ends it too, though the next start resumes its delay node again', async () => {
  const job = { name: 'after the delay', hold: true };
  const [queued, parked] = [{ name: 'behind the kill' }, { name: 'parked' }];
  await trigger(web, [parked, job], 'delay');
  const [, execution] = await untilStatus(web, [parked, job], 'started');
  await resume(web, execution);
  const victim = await runnerOf(job.name);
  await trigger(web, [queued]);
  await untilStatus(web, [queued], 'queueing');
  await victim.kill();

  workers.push(await site.start(WORKER));
  await untilStatus(web, [queued], 'resolved');
  await assertCrashed(job);
  assert.equal((await executions(web)).parked.status, 'started');
});

test('on SIGTERM a job and an execution finish with the database open, and the process exits by itself', async () => {
  const [worker] = live();
  const last = { name: 'last execution', hold: true };
  await trigger(web, [last]);
  await web.publish({ name: 'last job', hold: true });
  await worker.waitForEvent('started', 'last execution');
  await worker.waitForEvent('started', 'last job');
  await web.publish({ name: 'too late' });

  await worker.run((app, probe) => {
    // Without the drain, the host would have closed its database by then.
    app.once('beforeDestroy', () => void setTimeout(() => probe.release(), 500));
  });
  worker.signal('SIGTERM');
  assert.deepEqual(await worker.waitForExit(), { code: 0, signal: null });

  assert.equal(worker.eventsOf('finished', 'last job').length, 1);
  assert.equal((await executions(web))[last.name].status, 'resolved');
  assert.deepEqual(eventsOf('started', 'too late'), []);
  const { waiting, active, dead } = await outside.stats(PROBE_CHANNEL);
  assert.deepEqual({ waiting, active, dead }, { waiting: 1, active: 0, dead: 0 });
});

describe('with plugins that are not as expected', () => {
  before(async () => {
    await web.run((app) => {
      app.once('afterLoad', () => {
        app.pm.get('workflow').abortRunningExecution = undefined;
        Object.defineProperty(app.pm.get('notification-manager'), 'sendQueueChannel', { value: undefined });
      });
    });
    await web.command('restart');
  });

  test('workflows get a plain channel', async () => {
    const job = { name: 'of another version' };
    await trigger(web, [job]);
    await untilCounts({ waiting: 1 });
    const [{ id, messageId }] = await channel.waiting();
    assert.equal(messageId, id);
    assert.equal(await call(web, WORKFLOW_CHANNEL, 'cancel', id), 'removed');
    assert.equal((await executions(web))[job.name].status, 'queueing');
  });

  test('a notification that holds a function is stored all the same', async () => {
    const name = 'main.notification-manager.send';
    await pause(name);
    await web.run((app) => app.eventQueue.publish('notification-manager.send', { to: 'me', now() {} }));
    await untilCounts({ waiting: 1 }, name);
    assert.deepEqual((await outside.channel(name).waiting())[0].content, { to: 'me' });
  });
});
