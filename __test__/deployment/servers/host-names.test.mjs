// Host names, through a resolver of the test's own. node-redis is the control.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { root } from '../../../scripts/paths.mjs';
import { runNode } from '../../support/processes.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { startFront } from './control.mjs';

const redis = await redisForFile();
const library = join(redis.dir, 'resolver.so');
const source = join(root, '__test__/deployment/servers/resolver.c');
const compiled =
  process.platform === 'linux' && spawnSync('cc', ['-shared', '-fPIC', '-o', library, source, '-ldl']);
const skip = (!compiled || compiled.error !== undefined) && 'it needs Linux and a C compiler';

/** A listener that accepts nothing, with a full backlog: the kernel then drops each SYN, as a firewall does. */
async function startSilence(t, host, port) {
  const program = `
    const { parentPort, workerData } = require('node:worker_threads');
    require('node:net').createServer().listen({ ...workerData, backlog: 1 }, () => {
      parentPort.postMessage('listening');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    });`;
  const worker = new Worker(program, { eval: true, workerData: { host, port } });
  t.after(() => worker.terminate());
  await once(worker, 'message');
  // Linux holds one connection more than the backlog.
  for (let held = 0; held < 2; held++) {
    const socket = connect(port, host).on('error', () => {});
    t.after(() => socket.destroy());
    await once(socket, 'connect');
  }
}

test('a host name', { skip }, async (t) => {
  assert.equal(compiled.status, 0, String(compiled.stderr));
  const [four, counted] = [await startFront(t, redis.port), await startFront(t, redis.port)];
  const six = await startFront(t, redis.port, { host: '::1', port: counted.port }).catch(() => undefined);
  await startSilence(t, '127.0.0.2', four.port);
  const besideSilence = await startFront(t, redis.port);
  if (six) await startSilence(t, '::1', besideSilence.port);
  const at = (name, query = '') => `redis://${name}.test:${four.port}${query}`;
  const cases = {
    slow: { url: at('slow'), controlUrl: at('slow-control'), adapters: 6 },
    silentFirst: { url: at('silent-first') },
    four: { url: at('four-first'), family: 4 },
    six: { url: at('four-first'), family: 6 },
    noSuchFamily: { url: at('silent-first'), family: 6 },
    sixInUrl: { url: at('four-first', '?family=6') },
    sixOfBoth: { url: `redis://four-first.test:${counted.port}?family=6`, controlUrl: redis.url },
    silentInUrl: { url: `redis://four-first.test:${besideSilence.port}?family=6` },
    unknown: { url: at('unknown') },
  };
  const { stdout, stderr } = await runNode(
    ['__test__/deployment/servers/try-both.mjs', JSON.stringify(Object.values(cases))],
    {
      env: { LD_PRELOAD: library },
    },
  );
  const outcomes = Object.fromEntries(
    JSON.parse(stdout).map((outcome, index) => [Object.keys(cases)[index], outcome]),
  );
  const assertReached = ({ control, ours }) =>
    assert.deepEqual(new Set([control, ...ours]), new Set(['reached']));
  const assertRefused = ({ control, ours }, cause) => {
    assert.notEqual(control, 'reached');
    assert.match(ours[0], cause);
  };

  await t.test('whose answer takes 5 s is waited for', () => assertReached(outcomes.slow));
  await t.test('is looked up once for all dials that wait', () => {
    // A later one is for the connections that publish, which go on with the first answer.
    assert.ok(stderr.match(/asked for slow\.test/g).length < cases.slow.adapters, stderr);
  });
  await t.test('whose first address never answers connects through the next', () =>
    assertReached(outcomes.silentFirst),
  );
  await t.test('keeps to the family of the option', () => {
    assertReached(outcomes.four);
    assertRefused(outcomes.six, /can not reach/);
    assertRefused(outcomes.noSuchFamily, /no address of the family/);
  });
  await t.test("takes the URL's family", { skip: !six && '::1 cannot be bound here' }, () => {
    assertReached(outcomes.sixOfBoth);
    assert.deepEqual([six.connections > 0, counted.connections], [true, 0]);
  });
  await t.test("still connects when the URL's family does not", () => assertReached(outcomes.sixInUrl));
  await t.test("still connects when the URL's family never answers", () =>
    assertReached(outcomes.silentInUrl),
  );
  await t.test('that does not exist is named', () =>
    assertRefused(outcomes.unknown, /can not reach unknown\.test/),
  );
});
