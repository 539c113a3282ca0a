import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { z } from 'zod';
import { channelsForFile } from '../support/channel.mjs';
import { untilAttempts } from '../support/handlers.mjs';
import { logged } from '../support/logs.mjs';
import { queueError } from '../support/queue.mjs';
import { keyOf } from '../support/redis.mjs';
import {
  listed,
  moveNextTime,
  recordPeer,
  recordRuns,
  steps,
  timeOf,
  timesOf,
  untilListed,
  untilServed,
} from '../support/schedules.mjs';
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

const open = await channelsForFile();

const WRONG = [
  [{ cron: '61 * * * *' }, 'cron "61 * * * *"'],
  [{ cron: '0 0 * * FUN' }, 'cron "0 0 * * FUN"'],
  [{ cron: '*/0 * * * *' }, 'cron "*/0 * * * *"'],
  [{ cron: '@reboot' }, 'cron "@reboot"'],
  [{ cron: 'é é é é é' }, 'cron "é é é é é"'],
  [{ cron: '' }, /5 fields.* has 0/],
  [{ cron: '* * * *' }, /5 fields.* has 4/],
  [{ cron: '0 0 0 1 1 * 2100' }, /5 fields.* has 7/],
  [{ cron: `${'1,'.repeat(600)}1 * * * *` }, /cron .* longer than/],
  [{ cron: '0 0 30 2 *' }, 'cron "0 0 30 2 *" never fires'],
  [{ cron: '0 0 31 4,6 *' }, 'never fires'],
  [{ cron: 5 }, 'cron'],
  [{ cron: '@daily', timeZone: 'Europe/Bonn' }, /timeZone .*"Europe\/Bonn"/],
  [{ cron: '@daily', timeZone: '+02:00' }, 'timeZone'],
  [{ every: HOUR, timeZone: '' }, 'timeZone'],
  [{ cron: '@daily', timezone: 'UTC' }, /timezone.*did you mean.*timeZone/i],
  [{ cron: '@daily', every: HOUR }, 'cron or every, not both'],
  [{}, 'needs cron or every'],
  ...[99, 100.5, -1, NaN, Infinity, '1h'].map((every) => [{ every }, /every .*from 100/]),
  [{ every: HOUR, startAt: 2000, endAt: 1999 }, /endAt .*before startAt/],
  [{ every: HOUR, startAt: new Date('soon') }, 'startAt'],
  [{ every: HOUR, endAt: '2100-01-01' }, 'endAt'],
  [{ every: HOUR, missed: 'all' }, /missed .*once, skip/],
  [{ every: HOUR, overlap: true }, /overlap .*skip, allow/],
  [{ every: HOUR, options: { delay: 5 } }, 'delay'],
  [{ every: HOUR, options: { priority: 1001 } }, 'priority'],
  [{ every: HOUR, options: { maxRetries: -1 } }, 'maxRetries'],
  [{ every: HOUR, options: { backoff: { type: 'slow' } } }, 'backoff'],
];

describe('bad input:', { concurrency: true }, () => {
  describe('a schedule that is wrong', () => {
    it('is refused by name, and nothing is stored', async (t) => {
      const { channel, call } = await open(t);
      for (const [definition, cause] of WRONG) {
        const declaring = channel.schedule('wrong', { message: 1, ...definition });
        await assert.rejects(declaring, queueError('INVALID_OPTION', cause), JSON.stringify(definition));
      }
      for (const id of ['', 'x'.repeat(513), 7, undefined, '\ud800']) {
        await assert.rejects(
          channel.schedule(id, { every: HOUR, message: 1 }),
          queueError('INVALID_ARGUMENT', 'id'),
        );
        await assert.rejects(channel.unschedule(id), queueError('INVALID_ARGUMENT', 'id'));
        await assert.rejects(channel.runSchedule(id), queueError('INVALID_ARGUMENT', 'id'));
      }
      await assert.rejects(channel.schedule('wrong', '@daily'), queueError('INVALID_ARGUMENT', 'definition'));
      assert.deepEqual(await call('KEYS', `*${channel.name}*`), []);
    });

    it('is refused for its message, and leaves the stored one as it was', async (t) => {
      const schema = z.object({ kind: z.string() });
      const { channel } = await open(t, { schema }, { maxMessageSize: 2000 });
      await channel.schedule('report', { every: HOUR, message: { kind: 'sales' } });
      const before = await channel.schedules();
      for (const [message, error] of [
        [{ kind: 7 }, queueError('INVALID_MESSAGE', 'kind')],
        [undefined, queueError('INVALID_MESSAGE')],
        [{ kind: 1n }, queueError('INVALID_MESSAGE')],
        [new Map(), queueError('INVALID_MESSAGE', 'Map')],
        [{ kind: 'x'.repeat(3000) }, /maxMessageSize/],
      ])
        await assert.rejects(channel.schedule('report', { cron: '@daily', message }), error);
      assert.deepEqual(await channel.schedules(), before);
      await channel.runSchedule('report');
      assert.deepEqual((await channel.waiting())[0].content, { kind: 'sales' });
    });
  });

  describe('a stored schedule that can not be read', () => {
    const store = async (call, channel, id, definition, time) => {
      await call('HSET', keyOf(channel.name, 'schedule-definitions'), id, definition);
      await moveNextTime(call, channel, id, time);
    };

    it('is logged once, stays for a release that can, and stops no other', async (t) => {
      const { queue, channel, call } = await open(t);
      const later = JSON.stringify({ sunrise: true, timeZone: 'UTC', missed: 'all', overlap: 'skip' });
      await store(call, channel, 'later', later, 1);
      await store(call, channel, 'garbled', '{"cron', 2);
      const runs = recordRuns([channel]);
      await untilServed(channel);
      await channel.schedule('sound', { every: 100, overlap: 'allow', message: 1 });
      await untilAttempts(runs, 12);
      const times = timesOf(runs);
      assert.deepEqual(times, steps(times[0], 100, times.length));
      assert.deepEqual(
        logged(queue.logs, 'warn').map((line) => /schedule (\w+) can not be read/.exec(line)?.[1]),
        ['later', 'garbled'],
      );
      assert.equal((await listed(channel, 'later')).nextAt, 1);

      await channel.schedule('garbled', { every: 100, message: 'mended' });
      await until(() => runs.some(({ message }) => message === 'mended'), 'the mended one runs');
      assert.equal(await channel.unschedule('later'), true);
    });

    it('does not hold back one that catches up from before it', async (t) => {
      const { channel, call } = await open(t);
      await channel.schedule('sound', { every: 100, overlap: 'allow', message: 1 });
      const now = await timeOf(call);
      await moveNextTime(call, channel, 'sound', now - 20_000);
      await store(call, channel, 'garbled', '{"cron', now);
      await recordPeer(call, channel, { since: now - HOUR, seen: now + HOUR });
      const runs = recordRuns([channel]);
      await untilAttempts(runs, 200);
      assert.deepEqual(timesOf(runs).slice(0, 200), steps(now - 20_000, 100, 200));
    });

    it('skips its runs when its message is damaged, and stops no other', async (t) => {
      const { queue, channel, call } = await open(t);
      for (const id of ['damaged', 'sound']) await channel.schedule(id, { every: 100, message: id });
      await call('HSET', keyOf(channel.name, 'schedule-messages'), 'damaged', 'rubbish');
      const runs = recordRuns([channel]);
      await untilAttempts(runs, 3);
      await untilListed(channel, 'damaged', ({ skipped }) => skipped >= 3);
      assert.ok(runs.every(({ message }) => message === 'sound'));
      assert.notDeepEqual(logged(queue.logs, 'warn', /schedule damaged skipped .* can not be read/), []);
    });
  });
});
