// A workflow whose one node is the probe's.

export const WORKFLOW_CHANNEL = 'main.workflow.pendingExecution';

const STATUSES = { null: 'queueing', 0: 'started', 1: 'resolved' };

export function createWorkflow(host) {
  return host.run(async (app) => {
    const values = { title: 'probe', type: 'collection', enabled: true, config: {} };
    const workflow = await app.db.getRepository('workflows').create({ values });
    await workflow.createNode({ type: 'probe', config: {} });
  });
}

/** Starts an execution for each job, the way that a trigger does. */
export function trigger(host, jobs) {
  return host.run((app, _, jobs) => {
    const plugin = app.pm.get('workflow');
    const [workflow] = plugin.enabledCache.values();
    for (const data of jobs) plugin.trigger(workflow, { data });
  }, jobs);
}

/** Each execution's status in the database, by its job's name. */
export async function executionStatuses(host) {
  const rows = await host.run((app) => app.db.getRepository('executions').find());
  return Object.fromEntries(
    rows.map(({ context, status }) => [context.data.name, STATUSES[status] ?? status]),
  );
}
