// What a rate has let start stays counted when the rate is changed.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { serverForFile } from '../support/channel.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { range } from '../support/lists.mjs';
import { openChannels } from '../support/queue.mjs';
import { CHANGE_MS, DAY } from '../support/times.mjs';

const redis = await serverForFile();
const TEN_A_DAY = { max: 10, per: DAY, burst: 10 };

const ofChannel = (channel, rate) => channel.configure({ rate });
const ofGroups = (channel, rate) => channel.configure({ groups: { rate } });
const ofOneGroup = (channel, rate) => channel.configure({ rate }, { group: 'a' });

async function spend(t, setRate, options) {
  const [channel, operator] = await openChannels(t, redis, 2);
  await setRate(operator, TEN_A_DAY);
  await Promise.all(range(30).map((number) => channel.publish(number, options)));
  const starts = recordStarts([channel], { concurrency: 5 });
  await untilAttempts(starts, 10);
  return { operator, starts };
}

describe('a spent rate', { concurrency: true }, () => {
  for (const [whose, setRate, changeRate, options] of [
    ['of the channel', ofChannel, ofChannel, {}],
    ['of every group', ofGroups, ofGroups, { group: 'a' }],
    ['of one group', ofOneGroup, ofOneGroup, { group: 'a' }],
    ['of every group, overridden for one,', ofGroups, ofOneGroup, { group: 'a' }],
  ]) {
    for (const [how, rates] of Object.entries({
      'is lowered': [{ max: 9, per: DAY, burst: 9 }],
      'gets a longer window': [{ ...TEN_A_DAY, per: 2 * DAY }],
      'is lowered and put back': [{ max: 9, per: DAY, burst: 9 }, TEN_A_DAY],
      'is set again': [TEN_A_DAY],
    })) {
      it(`${whose} starts no more when it ${how}`, async (t) => {
        const { operator, starts } = await spend(t, setRate, options);
        for (const rate of rates) await changeRate(operator, rate);
        await sleep(CHANGE_MS);
        assert.equal(starts.length, 10);
      });
    }

    it(`${whose} goes on at the new pace when it is raised`, async (t) => {
      const { operator, starts } = await spend(t, setRate, options);
      await changeRate(operator, { max: 100, per: 1000 });
      await untilAttempts(starts, 30);
      assert.deepEqual(
        starts.toSorted((a, b) => a - b),
        range(30),
      );
    });
  }
});
