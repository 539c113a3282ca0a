import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../../scripts/paths.mjs';
import { connectQueue, createQueue, messagesOf, record } from './queue.mjs';
import { uniqueChannel } from './redis.mjs';
import { until } from './wait.mjs';

/** Ends a server or a topology after the test's adapters have closed. */
export function disposeAfter(t, resource) {
  t.after(() => t.after(() => resource.dispose()));
  return resource;
}

/** Connects, and sees one message through from `publish` to its acknowledgement. */
export async function roundTrip(t, options) {
  const queue = await connectQueue(t, options);
  const channel = uniqueChannel();
  const attempts = record(queue, channel);
  await queue.publish(channel, 'hello');
  await until(() => attempts.length > 0, 'the message arrives');
  await untilEmpty(queue, channel);
  assert.deepEqual(messagesOf(attempts), ['hello']);
  return { queue, channel };
}

/** Waits until nothing is waiting, delayed or held. */
export function untilEmpty(queue, channel) {
  let seen;
  return until(
    async () => {
      seen = await queue.stats(channel).catch((error) => {
        if (error.code !== 'UNAVAILABLE') throw error;
        return { error: error.message };
      });
      return seen.waiting + seen.active + seen.delayed === 0;
    },
    () => `${channel} is empty, but it has ${JSON.stringify(seen)}`,
    { timeout: 40_000, interval: 25 },
  );
}

/** Asserts that `connect` fails as `expected` says. Resolves with the error's message and every log line. */
export async function refused(t, options, expected) {
  const queue = createQueue(t, { connectionRetryMaxAttempts: 1, connectionRetryDelay: 10, ...options });
  const connecting = queue.connect();
  await assert.rejects(connecting, expected);
  assert.equal(queue.isConnected(), false);
  const { message } = await connecting.catch((error) => error);
  return [message, ...queue.logs.map((line) => line.message)].join('\n');
}

/** What an `ACL LOG` reply shows as refused, but for the commands that the adapter tries and does not need. */
export function refusalsIn(aclLog) {
  const refusals = aclLog.map((fields) => fields[fields.indexOf('object') + 1]);
  return refusals.filter((name) => !/^(info|role|cluster(\|slots)?)$/.test(name));
}

/** Runs Node in the checkout, and resolves with `{ code, stdout, stderr }`. */
export function runNode(args, { env, input = '' } = {}) {
  return new Promise((resolve) => {
    const options = { cwd: root, env: { ...process.env, ...env }, timeout: 60_000 };
    const child = execFile(process.execPath, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.end(input);
  });
}

/** Runs the `digiforce-queue` command. */
export function runCommand(url, args, { env, input } = {}) {
  return runNode([join(root, 'dist', 'cli.js'), ...args], {
    env: { QUEUE_ADAPTER_REDIS_URL: url, ...env },
    input,
  });
}
