import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { CHANNELS } from './plan.mjs';

const PATIENCE_MS = 30_000;
/** The history expires, and the leases are those of the live consumers. The others stay for good. */
const LASTING = ['work-history', 'leases', 'queue-format', 'queue-era', 'queue-era-changes'];

/**
 * Gives the keys of channel KEYS[1] that have anything which will not go by itself. It is a script, so that no sweep
 * comes between a member and its time. ARGV has the ends of the keys that may stay.
 */
const LEFT = `
local stem, left, may_stay = '{' .. KEYS[1] .. '}:', {}, {}
local function have_times(kind, members, pattern)
  for _, member in ipairs(members) do
    if not (member:find(pattern) and redis.call('ZSCORE', stem .. 'queue-expiries', kind .. member)) then return false end
  end
  return true
end
for _, suffix in ipairs(ARGV) do may_stay[suffix] = true end
local receipts, dedupes = redis.call('HKEYS', stem .. 'queue-receipts'), redis.call('ZRANGE', stem .. 'queue-names', 0, -1)
may_stay['queue-receipts'] = have_times('r', receipts, '')
may_stay['queue-names'] = have_times('n', dedupes, '^d')
may_stay['queue-expiries'] = redis.call('ZCARD', stem .. 'queue-expiries') == #receipts + #dedupes
may_stay.deadletter = redis.call('XLEN', stem .. 'deadletter') == 0
for _, key in ipairs(redis.call('KEYS', stem .. '*')) do
  if not may_stay[key:sub(#stem + 1)] then left[#left + 1] = key end
end
return left`;

async function keysLeftOf(servers, channel) {
  const command = ['EVAL', LEFT, '1', channel, ...LASTING];
  if (servers.primary) return (await servers.primary(channel)).call(...command);
  const client = await createClient({ url: servers.url }).connect();
  return client.sendCommand(command).finally(() => client.destroy());
}

/** Takes away the dead letters and the settings of the empty channels, and returns the keys that stay beside them. */
export async function keysLeft({ servers, operator }) {
  for (const name of CHANNELS) {
    await operator.channel(name).purge({ all: true });
    await operator.channel(name).configure({ concurrency: null, rate: null, groups: null });
  }
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
    const left = (await Promise.all(CHANNELS.map((name) => keysLeftOf(servers, name)))).flat();
    if (left.length === 0 || Date.now() > deadline) return left;
  }
}
