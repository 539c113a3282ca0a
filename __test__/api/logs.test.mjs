import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { freePort } from '../../scripts/redis.mjs';
import { fail, record } from '../support/handlers.mjs';
import { untilDead } from '../support/inspect.mjs';
import { logged } from '../support/logs.mjs';
import { openChannel } from '../support/queue.mjs';
import { redisForFile, uniqueChannel, untilEmpty } from '../support/redis.mjs';
import { startUserProgram } from '../support/user-program.mjs';
import { until } from '../support/wait.mjs';

const redis = await redisForFile();
const complaints = ({ logs }) => logs.filter(({ level }) => level === 'warn' || level === 'error');

describe('logs', { concurrency: true }, () => {
  it('go to the logger of the adapter concerned', async (t) => {
    const adapters = await Promise.all([openChannel(t, redis), openChannel(t, redis)]);
    for (const { queue, channel } of adapters) {
      record(queue, channel, { process: fail });
      await queue.publish(channel, 1);
      await untilDead(queue, channel, 1);
      await queue.close();
    }
    adapters.forEach(({ queue, channel }, index) => {
      assert.deepEqual(logged(queue.logs, 'info', /client connected/), [
        `redis queue channel (${channel}) client connected`,
      ]);
      assert.ok(complaints(queue).some(({ message }) => message.includes('the handler failed')));
      assert.ok(queue.logs.every(({ message }) => !message.includes(adapters[1 - index].channel)));
    });
  });

  it('have no warning when all goes well', async (t) => {
    const { queue, channel } = await openChannel(t, redis);
    record(queue, channel);
    await queue.publish(channel, 1);
    await untilEmpty(redis.client, channel);
    await queue.close();
    assert.deepEqual(complaints(queue), []);
  });

  it('call the logger’s methods on it, and skip the levels that it lacks', async (t) => {
    const logger = {
      lines: [],
      info(line) {
        this.lines.push(line);
      },
    };
    const { queue, channel } = await openChannel(t, redis, { logger });
    record(queue, channel, { process: fail });
    await queue.publish(channel, 1);
    await untilDead(queue, channel, 1);
    await until(() => logger.lines.includes(`redis queue channel (${channel}) client connected`), 'the line');
  });

  it('keep users’ text from forging a line or steering a terminal, and hold no payload', async (t) => {
    const { queue } = await openChannel(t, redis);
    const channel = `${uniqueChannel()}\nforged \u001b[31m`;
    record(queue, channel, { process: () => Promise.reject(new Error('bad\r\nforged \u001b[2J')) });
    await queue.publish(channel, 'confidential');
    await untilDead(queue, channel, 1);
    await assert.rejects(queue.publish(channel, undefined));
    await queue.close();
    assert.ok(complaints(queue).length >= 2);
    for (const { message } of queue.logs) assert.doesNotMatch(message, /\p{Cc}|confidential/u);
  });

  it('go to stderr without a logger, from warnings up', async (t) => {
    const url = `redis://127.0.0.1:${await freePort()}`;
    const programs = [
      startUserProgram(t, 'refused', [url]),
      startUserProgram(t, 'round-trip', [redis.url, uniqueChannel()]),
    ];
    await Promise.all(programs.map((program) => program.untilExit()));
    assert.ok(programs[0].stderr.some((line) => line.includes(`can not connect redis at url: ${url}`)));
    assert.ok(programs[1].stderr.every((line) => !line.includes('client connected')));
  });
});
