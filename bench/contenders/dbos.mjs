import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { gate } from '../harness/gate.mjs';
import { inParallel, messagesOf, SMALL } from '../harness/messages.mjs';

/** @import { Message } from '../types.js' */

const FILL_IN_FLIGHT = 50;
// At the default of a second, its slots would mostly be empty.
const POLL_MS = 5;

const message = messagesOf(SMALL);
const onlySteps = () => assert.fail('DBOS is measured only on steps');

/** @param {string | undefined} id */
const countStored = async (id) => (await DBOS.listWorkflowSteps(String(id)))?.length ?? 0;

/** @type {(queueName: string, status: import('@dbos-inc/dbos-sdk').GetWorkflowsInput['status']) => Promise<boolean>} */
const hasAny = async (queueName, status) =>
  (await DBOS.listWorkflows({ queueName, status, limit: 1 })).length > 0;

/**
 * @param {import('../types.js').QueueSettings} settings
 * @returns {Promise<import('../types.js').Queue>}
 */
export async function open({ url }) {
  // A workflow is registered before the launch, and so before its consumer is known.
  /** @type {(message: Message) => Promise<void>} */
  let body;
  const workflow = DBOS.registerWorkflow((/** @type {Message} */ each) => body(each), { name: 'steps' });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return {
    producer: onlySteps,
    consumer: onlySteps,
    async stepConsumer(queueName, { count, concurrency, steps, work, handler }) {
      const [fetched, started, finished] = [gate(), gate(), gate()];
      let left = count;
      body = async (each) => {
        fetched.open();
        await started.opened;
        for (const [index, name] of steps.entries()) await DBOS.runStep(() => work(each, index), { name });
        await handler(each, () => countStored(DBOS.workflowID));
        if (--left === 0) finished.open();
      };

      // Earlier queues would go on polling.
      for (const { name } of await DBOS.listQueues()) await DBOS.deleteQueue(name);
      await inParallel(count, FILL_IN_FLIGHT, (n) => DBOS.startWorkflow(workflow, { queueName })(message(n)));
      await DBOS.registerQueue(queueName, { workerConcurrency: concurrency, minPollingIntervalMs: POLL_MS });
      // It takes up to a second to notice a new queue, which must not count.
      await fetched.opened;
      return async () => {
        started.open();
        await finished.opened;
        while (await hasAny(queueName, ['ENQUEUED', 'PENDING'])) await sleep(1);
        assert(!(await hasAny(queueName, 'ERROR')), 'a workflow failed');
      };
    },
    close: () => DBOS.shutdown(),
  };
}
