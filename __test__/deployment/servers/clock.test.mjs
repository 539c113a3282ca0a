// Redis's clock is set an hour ahead, and put right. A rate or a rest never waits longer than its own length.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { RetryLater } from 'digiforce-plugin-queue-adapter-redis';
import { root } from '../../../scripts/paths.mjs';
import { findRedisServer } from '../../../scripts/redis.mjs';
import { recordStarts, untilAttempts } from '../../support/handlers.mjs';
import { range } from '../../support/lists.mjs';
import { openChannels } from '../../support/queue.mjs';
import { redisForTest, redisNow, uniqueChannel } from '../../support/redis.mjs';
import { HOUR } from '../../support/times.mjs';
import { until } from '../../support/wait.mjs';

const dir = mkdtempSync(join(tmpdir(), 'queue-clock-'));
after(() => rmSync(dir, { recursive: true, force: true }));
const library = join(dir, 'clock.so');
const source = join(root, '__test__/deployment/servers/clock.c');
const compiled = process.platform === 'linux' && spawnSync('cc', ['-shared', '-fPIC', '-o', library, source]);
const skip = (!compiled || compiled.error !== undefined) && 'it needs Linux and a C compiler';

/** A channel on a server of its own, whose clock `setAhead(true)` moves and `setAhead(false)` puts right. */
async function openWithClock(t) {
  assert.equal(compiled.status, 0, String(compiled.stderr));
  const binary = join(dir, uniqueChannel('server'));
  const flag = `${binary}.ahead`;
  const command = `CLOCK_AHEAD_FILE='${flag}' LD_PRELOAD='${library}' exec '${await findRedisServer()}' "$@"`;
  writeFileSync(binary, `#!/bin/sh\n${command}\n`, { mode: 0o755 });
  const redis = await redisForTest(t, { binary });
  const [channel] = await openChannels(t, redis);
  async function setAhead(isAhead) {
    if (isAhead) writeFileSync(flag, '');
    else rmSync(flag);
    const hours = Math.abs(Math.round(((await redisNow(redis.client)) - Date.now()) / HOUR));
    assert.equal(hours, Number(isAhead), "the hours that Redis's clock is ahead");
  }
  return { channel, setAhead };
}

describe("when Redis's clock has been ahead", { skip, concurrency: true }, () => {
  const rate = { max: 10, per: 1000 };

  for (const [what, settings, options] of [
    ['a channel with a rate', { rate }, {}],
    ['a group with a rate', { groups: { rate } }, { group: 'a' }],
    ['a group with no limit', undefined, { group: 'a' }],
  ]) {
    it(`${what} goes on, in order`, async (t) => {
      const { channel, setAhead } = await openWithClock(t);
      if (settings) await channel.configure(settings);
      const starts = recordStarts([channel]);
      const publish = (numbers) => Promise.all(numbers.map((number) => channel.publish(number, options)));
      await setAhead(true);
      await publish([0, 1, 2, 3]);
      await untilAttempts(starts, 2);
      await setAhead(false);
      await publish([4, 5, 6, 7]);
      await untilAttempts(starts, 8);
      assert.deepEqual(starts, range(8));
    });
  }

  for (const scope of ['channel', 'group']) {
    it(`the rest of a ${scope} ends after its own length`, async (t) => {
      const { channel, setAhead } = await openWithClock(t);
      const options = scope === 'group' ? { group: 'a' } : {};
      await setAhead(true);
      await channel.publish('first', options);
      const starts = recordStarts([channel], {
        process() {
          if (starts.length === 1) throw new RetryLater(1500, { scope });
        },
      });
      await until(async () => starts.length > 0 && (await channel.stats()).active === 0, 'the rest');
      await setAhead(false);
      await channel.publish('second', options);
      await until(() => starts.includes('second'), 'a start after the rest');
      assert.equal((await channel.stats()).rest, undefined);
    });
  }
});
