import assert from 'node:assert/strict';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import RedisQueuePlugin from 'digiforce-plugin-queue-adapter-redis';
import { messagesOf, record } from '../../support/handlers.mjs';
import { captureLogs } from '../../support/logs.mjs';
import { startProxy } from '../../support/proxy.mjs';
import { withVariables } from '../../support/queue.mjs';
import { uniqueChannel } from '../../support/redis.mjs';
import host from '../../support/small-host.cjs';
import { until } from '../../support/wait.mjs';

/** Restarts an app while the URL's first server is unreachable, so that the plugin begins with no routes. */
export async function restartWithoutRoutes(t, url) {
  const [hosts, first] = url.match(/(127\.0\.0\.1:\d+)(?:,[^/?]*)?/);
  const link = await startProxy(`redis://${first}`);
  const storage = fs.mkdtempSync(join(tmpdir(), 'queue-storage-'));
  const app = new host.Application({ name: 'main', storage, logger: captureLogs().logger });
  const QUEUE_ADAPTER_REDIS_URL = url.replace(hosts, `127.0.0.1:${link.port}`);
  t.after(async () => {
    await app.eventQueue.adapter.close();
    await link.close();
    fs.rmSync(storage, { recursive: true });
  });
  async function start() {
    const variables = { QUEUE_ADAPTER: 'redis', QUEUE_ADAPTER_REDIS_URL };
    const { hosted } = withVariables(variables, () => app.load(RedisQueuePlugin));
    await hosted.connect();
    return hosted;
  }

  await (await start()).close();
  link.refuse();
  const [hosted, channel] = [await start(), uniqueChannel()];
  const attempts = record(hosted, channel);
  await hosted.publish(channel, 'kept');
  link.restore();
  await until(() => attempts.length > 0, 'the message arrives');
  assert.deepEqual(messagesOf(attempts), ['kept']);
}
