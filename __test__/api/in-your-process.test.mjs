// What the adapter leaves alone in the process that it runs in.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { range } from '../support/lists.mjs';
import { connectQueue, publishAll } from '../support/queue.mjs';
import { redisForFile, uniqueChannel } from '../support/redis.mjs';
import { startUserProgram } from '../support/user-program.mjs';
import { blockEventLoop, gate, until } from '../support/wait.mjs';

const { url } = await redisForFile();

async function output(t, name, ...args) {
  const program = startUserProgram(t, name, [url, uniqueChannel(), ...args]);
  assert.deepEqual(await program.untilExit(), { code: 0, signal: null }, program.stderr.join('\n'));
  return program.stdout;
}

describe('in a program', { concurrency: true }, () => {
  it('every callback starts in a clean async context, and keeps the one that it enters', async (t) => {
    assert.deepEqual(JSON.parse((await output(t, 'contexts'))[0]), {
      logger: ['clean'],
      idle: ['clean'],
      handler: ['clean'],
      abort: ['clean'],
      listener: ['clean'],
      'handler, later': ['handler'],
      caller: ['request'],
    });
  });

  for (const when of ['before', 'after']) {
    it(`timers that are faked ${when} the import stop nothing`, async (t) => {
      assert.deepEqual(await output(t, 'fake-timers', when), ['TimeoutError', 'closed']);
    });
  }
});

describe('busy channels of two adapters', () => {
  const [CHANNELS, EACH] = [10, 12];
  const handlers = {
    'at once': (work) => work,
    'after an await': (work) => () => Promise.resolve().then().then().then(work),
  };
  for (const [manner, toHandler] of Object.entries(handlers)) {
    it(`share one budget for each turn, and take turns, when handlers work ${manner}`, async (t) => {
      const queues = [await connectQueue(t, { url }), await connectQueue(t, { url })];
      const channels = range(CHANNELS).map(() => uniqueChannel());
      await Promise.all(channels.map((channel) => publishAll(queues[0], channel, range(1 + 10 * EACH))));
      const counts = channels.map(() => 0);
      let [inTurn, mostInTurn] = [0, 0];
      // No channel gets a head start from having connected first.
      const [started, allStarted] = [new Set(), gate()];
      channels.forEach((channel, index) => {
        const handler = toHandler(() => {
          counts[index]++;
          mostInTurn = Math.max(mostInTurn, ++inTurn);
          blockEventLoop(1);
        });
        const process = (number) => (number === 0 ? started.add(index) && allStarted.opened : handler());
        queues[index % 2].subscribe(channel, { process });
      });
      await until(() => started.size === CHANNELS, 'every channel has started');
      let immediate = setImmediate(function turn() {
        inTurn = 0;
        immediate = setImmediate(turn);
      });
      t.after(() => clearImmediate(immediate));
      allStarted.open();
      await until(() => Math.min(...counts) >= EACH, 'every channel has had its turns');

      // Two fit in a slice. One slice may end and the next begin between two of this test's looks.
      assert.ok(mostInTurn <= 4, `${mostInTurn} handlers in one turn`);
      assert.ok(Math.max(...counts) < 10 * EACH, `a channel ran its whole backlog first: ${counts}`);
    });
  }
});
