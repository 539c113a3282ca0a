import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { CHANNELS } from './plan.mjs';

const PATIENCE_MS = 30_000;
/** These expire, but for the record of the live consumers. */
const EXPECTED =
  /:(dedupe|publisher|moved):|:(delayed-gone|work-history|leases|settings-era|settings-changes)$/;

async function keysMatching(servers, channel, pattern) {
  if (servers.primary) return (await servers.primary(channel)).call('KEYS', pattern);
  const client = await createClient({ url: servers.url }).connect();
  return client.keys(pattern).finally(() => client.destroy());
}

/** Takes away the dead letters and the settings of the empty channels, and returns the keys that stay beside them. */
export async function keysLeft({ servers, operator }) {
  for (const name of CHANNELS) {
    await operator.channel(name).purge({ all: true });
    await operator.channel(name).configure({ concurrency: null, rate: null, groups: null });
  }
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
    const keys = await Promise.all(CHANNELS.map((name) => keysMatching(servers, name, `{${name}}*`)));
    const left = keys.flat().filter((key) => !EXPECTED.test(key));
    if (left.length === 0 || Date.now() > deadline) return left;
  }
}
