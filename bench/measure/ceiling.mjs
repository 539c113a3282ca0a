// What Redis could do if it ran nothing but the commands that a message needs. The rate comes from Redis's
// CPU time, not from the clock, so the speed of this client does not matter.
import assert from 'node:assert/strict';
import { messagesOf, SMALL } from '../harness/messages.mjs';

/** @import { Server } from '../harness/server.mjs' */
/** @import { Trial } from '../harness/trial.mjs' */

const STREAM = 'ceiling';
const GROUP = 'DIGIFORCE_APP';
const BATCH = 500;
const BATCHES = 200;

const ADD = `for i = 1, #ARGV, 2 do
  redis.call('XADD', KEYS[1], '*', 'content', ARGV[i], 'options', ARGV[i + 1])
end`;
const ACKNOWLEDGE = `redis.call('XACK', KEYS[1], '${GROUP}', unpack(ARGV))
return redis.call('XDEL', KEYS[1], unpack(ARGV))`;

/** @param {Trial} trial */
export async function publishCeiling(trial) {
  return addBatches(await trial.startServer(), trial.scaled(BATCHES));
}

/** @param {Trial} trial */
export async function drainCeiling(trial) {
  const server = await trial.startServer();
  const { client } = server;
  const batches = trial.scaled(BATCHES);
  await addBatches(server, batches);
  await client.xgroup('CREATE', STREAM, GROUP, '0');
  const acknowledge = String(await client.script('LOAD', ACKNOWLEDGE));

  const sample = await byRedisCpu(server, batches, async () => {
    const reply = await client.xreadgroup('GROUP', GROUP, 'reader', 'COUNT', BATCH, 'STREAMS', STREAM, '>');
    const [[, entries]] = /** @type {[string, [string, string[]][]][]} */ (reply);
    await client.evalsha(acknowledge, 1, STREAM, ...entries.map(([id]) => id));
  });
  assert.equal(await client.xlen(STREAM), 0, 'entries left');
  return sample;
}

/**
 * @param {Server} server
 * @param {number} batches
 */
async function addBatches(server, batches) {
  const { client } = server;
  const message = messagesOf(SMALL);
  const fields = Array.from({ length: BATCH }, (_, n) => [JSON.stringify(message(n)), '{}']).flat();
  const add = String(await client.script('LOAD', ADD));
  const sample = await byRedisCpu(server, batches, () => client.evalsha(add, 1, STREAM, ...fields));
  assert.equal(await client.xlen(STREAM), sample.count, 'entries stored');
  return sample;
}

/**
 * @param {Server} server
 * @param {number} batches
 * @param {() => Promise<unknown>} runBatch
 */
async function byRedisCpu(server, batches, runBatch) {
  const before = await server.cpuMs();
  for (let batch = 0; batch < batches; batch++) await runBatch();
  const count = batches * BATCH;
  const redisCpuUs = (((await server.cpuMs()) - before) * 1000) / count;
  return { rate: 1e6 / redisCpuUs, count, redisCpuUs };
}
