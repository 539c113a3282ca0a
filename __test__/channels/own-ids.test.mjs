// A caller's own id that names nothing is passed over, as a generated one is.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { channelsForFile } from '../support/channel.mjs';
import { fail, recordStarts } from '../support/handlers.mjs';
import { untilStatus } from '../support/inspect.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, until } from '../support/wait.mjs';

const open = await channelsForFile();

/** For each call: the state that it acts on, and how a message gets there. */
const CALLS = {
  purge: { state: 'dead', process: fail },
  replay: { state: 'dead', process: fail },
  runDelayed: { state: 'delayed', options: { delay: HOUR } },
  removeDelayed: { state: 'delayed', options: { delay: HOUR } },
  requeue: { state: 'active', process: (_, { signal }) => aborted(signal).then(fail) },
};

for (const [call, { state, process, options }] of Object.entries(CALLS)) {
  const count = async (channel, ids) => {
    const answer = await channel[call](ids);
    return answer.replayed ?? answer;
  };

  describe(`${call} with own ids`, { concurrency: true }, () => {
    for (const [kind, more] of Object.entries({ ungrouped: {}, grouped: { group: 'a' } })) {
      it(`counts the ${kind} message that is there, when the first has gone`, async (t) => {
        const { channel } = await open(t);
        await channel.publish('gone', { ...more, id: 'order-1' });
        assert.equal(await channel.cancel('order-1'), 'removed');
        await channel.publish('there', { ...options, ...more, id: 'order-2' });
        if (process) {
          const started = recordStarts(channel, { process });
          await until(() => started.length > 0, 'the attempt');
        }
        await untilStatus(channel, 'order-2', { state });
        await channel.pause();
        assert.equal(await count(channel, ['order-1', 'order-2', 'order-2']), 1);
      });
    }

    it('gives 0 for those never used, and leaves a message in another state', async (t) => {
      const { channel } = await open(t);
      await channel.publish('waiting', { id: 'order-1' });
      assert.equal(await count(channel, ['order-1', 'never used', '{a}:b', '12']), 0);
      assert.equal((await channel.status('order-1')).state, 'waiting');
    });
  });
}
