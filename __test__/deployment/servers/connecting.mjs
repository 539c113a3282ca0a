// Asserts that an adapter reaches a server, or is refused.
import assert from 'node:assert/strict';
import { messagesOf, record } from '../../support/handlers.mjs';
import { untilNoMessages } from '../../support/inspect.mjs';
import { connectQueue, createQueue } from '../../support/queue.mjs';
import { uniqueChannel } from '../../support/redis.mjs';
import { until } from '../../support/wait.mjs';

/** Connects, and sees one message through from `publish` to its acknowledgement. */
export async function roundTrip(t, options) {
  const queue = await connectQueue(t, options);
  const channel = uniqueChannel();
  const attempts = record(queue, channel);
  await queue.publish(channel, 'hello');
  await until(() => attempts.length > 0, 'the message arrives');
  await untilNoMessages(queue, channel);
  assert.deepEqual(messagesOf(attempts), ['hello']);
  return { queue, channel };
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
