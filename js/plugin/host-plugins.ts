// All that is known of the host's own plugins. One that is missing, or differs from this, gets nothing.
import { findLoaded, fullChannel } from './host';
import type { HostApp, HostRow } from './host';
import type { Work } from './work';

/** What the plugin of a channel needs. */
export interface ChannelNeeds {
  work?: Work;
  /** Its messages hold what JSON drops, and its handler does without that. */
  isLossy?: boolean;
}

/** An execution, a job and a task all have these. Any other status is an end. */
const [QUEUEING, STARTED] = [null, 0];
const TASK_FAILED = -1;
/** The execution history shows a reason that it does not know as it is. */
const CRASHED = 'crashed';

interface WorkflowModule {
  default: new () => object;
  abortExecution(plugin: object, execution: HostRow, options: { reason: string }): Promise<boolean>;
}

/** By the channel's name in Redis. */
export function needsOfHostPlugins(app: HostApp): Map<string, ChannelNeeds> {
  const found = [workflows(app), asyncTasks(app), notifications(app)].filter((each) => each !== undefined);
  return new Map(found.map(([channel, needs]) => [fullChannel(app, channel), needs]));
}

type Found = [channel: string, needs: ChannelNeeds] | undefined;

function modelWith({ db }: HostApp, name: string, fields: string[]) {
  const model = db.getCollection(name)?.model;
  return fields.every((field) => model?.rawAttributes[field]) ? model : undefined;
}

/** A message is `{ executionId }`, with `jobId` when it resumes a node, or with `rerun`. */
function workflows(app: HostApp): Found {
  const plugin = app.pm.get('workflow');
  if (typeof plugin?.channelPendingExecution !== 'string') return undefined;
  const { abortRunningExecution } = plugin;
  const module = findLoaded<WorkflowModule>(
    ['default', 'abortExecution'],
    (it) => plugin instanceof it.default,
  );
  const executions = modelWith(app, 'executions', ['status', 'reason', 'startedAt']);
  const jobs = modelWith(app, 'jobs', ['status', 'executionId', 'createdAt', 'updatedAt']);
  if (!module || !executions || !jobs || typeof abortRunningExecution !== 'function') return undefined;

  const find = (id: unknown) =>
    executions.findByPk(id, { attributes: ['id', 'workflowId', 'status', 'reason', 'startedAt'] });
  const isStart = ({ jobId, rerun }: Record<string, unknown>) => !jobId && !rerun;
  /** A run saves its jobs only as it ends. */
  const hasEndedRun = async (executionId: unknown, since: Date) =>
    ((await jobs.max('createdAt', { where: { executionId } })) ?? 0) >= since;

  const work: Work = {
    noun: 'workflow execution',
    key: 'executionId',
    // The host publishes a start again and again. A resume is never a duplicate, even of the same job.
    messageId: (message) => (isStart(message) ? `execution:${message.executionId}` : undefined),

    async admit(message, { isRecovered, publishedAt, yieldTo }) {
      const { executionId, jobId } = message;
      const job = jobId
        ? await jobs.findByPk(jobId, { attributes: ['status', 'createdAt', 'updatedAt'] })
        : null;
      // At each start the host resumes the overdue delay nodes, also one whose resumed run was killed.
      if (job?.status === STARTED && job.updatedAt > job.createdAt)
        await yieldTo(
          (other) => other.message.jobId === jobId && (other.isOlder || (other.isRecovered && !isRecovered)),
        );

      const execution = isRecovered ? await find(executionId) : null;
      // When this message's run began, if it did. Nothing tells that of a rerun, so it is assumed.
      let began = message.rerun ? publishedAt : execution?.startedAt;
      if (jobId) began = job && job.updatedAt > publishedAt ? job.updatedAt : null;
      if (execution?.status === STARTED && began) {
        await yieldTo((other) => !other.isRecovered && !(jobId && other.message.jobId === jobId));
        if (!(await hasEndedRun(executionId, began)))
          await module.abortExecution(plugin, execution, { reason: CRASHED });
        return false;
      }

      // The host leaves no trace of a resume that has begun, so the job's time is made one.
      const updatedAt = new Date(Math.max(Date.now(), publishedAt.getTime() + 1));
      // Sequelize skips an update of that field alone.
      const where = { id: jobId, executionId };
      if (job) await jobs.update({ executionId, updatedAt }, { where, silent: true, hooks: false });
      return true;
    },

    hasCrashed: async (id) => (await find(id))?.reason === CRASHED,

    async cancel(message, isHere) {
      const [id, reason] = [message.executionId, 'manual_cancel'];
      if (isHere) abortRunningExecution.call(plugin, id, reason);
      const execution = await find(id);
      if (!execution || execution.status) return undefined;
      // Another start has taken it to a node that waits, so this one is stale.
      if (!isHere && isStart(message) && execution.startedAt && (await hasEndedRun(id, execution.startedAt)))
        return undefined;
      const was = execution.status === QUEUEING ? 'waiting' : 'running';
      if (await module.abortExecution(plugin, execution, { reason })) return was;
      const hasJustStarted = was === 'waiting' && (await find(id))?.status === STARTED;
      return hasJustStarted ? work.cancel(message, isHere) : undefined;
    },
  };
  return [plugin.channelPendingExecution, { work }];
}

/** A message is `{ id }`. A handler with no room publishes its own again, so none is a duplicate. */
function asyncTasks(app: HostApp): Found {
  const plugin = app.pm.get('async-task-manager');
  if (!plugin) return undefined;
  const manager = app.container?.get('AsyncTaskManager');
  const cancelTask = manager?.cancelTask;
  const tasks = modelWith(app, 'asyncTasks', ['status', 'result', 'doneAt', 'cancelable']);
  if (!tasks || typeof cancelTask !== 'function') return undefined;

  const work: Work = {
    noun: 'async task',
    key: 'id',

    async admit({ id }, { isRecovered, yieldTo }) {
      const task = isRecovered ? await tasks.findByPk(id) : null;
      if (task?.status !== STARTED) return true;
      await yieldTo((other) => !other.isRecovered);
      const result = { code: CRASHED, message: 'The process that ran this task has died.' };
      await task.update({ status: TASK_FAILED, doneAt: new Date(), result });
      return false;
    },

    hasCrashed: async (id) =>
      (await tasks.findByPk(id, { attributes: ['result'] }))?.result?.code === CRASHED,

    async cancel({ id }, isHere) {
      const task = await tasks.findByPk(id);
      if (!task || (task.status !== QUEUEING && !task.cancelable)) return undefined;
      // With `true`, it only stops a task that runs in this process.
      if (isHere || !task.status) await cancelTask.call(manager, id, Boolean(task.status));
      return task.status ? undefined : task.status === QUEUEING ? 'waiting' : 'running';
    },
  };
  return [`${plugin.name}.task`, { work }];
}

/** A workflow's notification node publishes its whole scope, with the functions of `$system`. */
function notifications(app: HostApp): Found {
  const channel = app.pm.get('notification-manager')?.sendQueueChannel;
  return typeof channel === 'string' ? [channel, { isLossy: true }] : undefined;
}
