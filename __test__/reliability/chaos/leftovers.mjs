import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { HOUR } from '../../support/times.mjs';

const PATIENCE_MS = 30_000;
/** That of a family's receipt while it is open. No other has more than days. */
const OPEN_LIFE_MS = 10 * 365 * 24 * HOUR;
/** The history expires, and the leases are those of the live consumers. The others stay for good. */
const LASTING = ['work-history', 'leases', 'queue-format', 'queue-era', 'queue-era-changes'];

/**
 * Gives the keys that start with KEYS[1] and have anything which will not go by itself. It is a script, so that no sweep
 * comes between a member and its time. ARGV has the ends of the keys that may stay.
 */
const LEFT = `
local stem, left, may_stay = KEYS[1], {}, {}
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

const stemOf = (channel) => (channel.includes('{') ? `${channel}::` : `{${channel}}:`);

async function call(servers, channel, ...command) {
  if (servers.primary) return (await servers.primary(channel)).call(...command);
  const client = await createClient({ url: servers.url }).connect();
  return client.sendCommand(command).finally(() => client.destroy());
}

/** Takes away the dead letters and the settings of the empty channels, and returns the keys that stay beside them. */
export async function keysLeft({ servers, operator, channels }) {
  const leftOf = (name) => call(servers, name, 'EVAL', LEFT, '1', stemOf(name), ...LASTING);
  for (const name of channels) {
    await operator.channel(name).purge({ all: true });
    await operator.channel(name).configure({ concurrency: null, rate: null, groups: null });
  }
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
    const left = (await Promise.all(channels.map(leftOf))).flat();
    if (left.length === 0 || Date.now() > deadline) return left;
  }
}

/** The receipts of families that were never closed, each with the time of its last write. */
export async function openReceipts({ servers, channels }) {
  const found = [];
  for (const channel of channels) {
    const stem = stemOf(channel);
    const from = `${Date.now() + OPEN_LIFE_MS / 2}`;
    for (const member of await call(
      servers,
      channel,
      'ZRANGEBYSCORE',
      `${stem}queue-expiries`,
      from,
      '+inf',
    )) {
      const expiry = await call(servers, channel, 'ZSCORE', `${stem}queue-expiries`, member);
      found.push({ name: `${member.slice(1)} of channel ${channel}`, writtenAt: expiry - OPEN_LIFE_MS });
    }
  }
  return found;
}
