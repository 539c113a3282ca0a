import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { root } from '../../../scripts/paths.mjs';
import { disposeAfter } from '../../support/cleanup.mjs';
import { runCommand } from '../../support/command.mjs';
import { record } from '../../support/handlers.mjs';
import { proxyForTest } from '../../support/proxy.mjs';
import { connectQueue, queueError } from '../../support/queue.mjs';
import { commandCalls, redisForTest } from '../../support/redis.mjs';
import { NEVER, startCluster, startSentinel } from '../../support/topology.mjs';
import { until } from '../../support/wait.mjs';
import { exerciseEveryFeature } from './every-feature.mjs';
import { refusalsIn, roundTrip } from './connecting.mjs';

const MANUAL = readFileSync(join(root, 'docs', 'deployment.md'), 'utf8');
const SMALLEST = /^ACL SETUSER queue on >secret .*$/m.exec(MANUAL)[0].split(' ');
const withLogin = (url) => url.replace('://', '://queue:secret@');

/** What the manual's table adds to the line for this use. */
function rulesFor(use) {
  const row = MANUAL.split('\n').find((line) => line.startsWith(`| ${use}`) && /`[+~]/.test(line));
  return /\| `([+~][^`]+)`/.exec(row)[1].replace('\\|', '|').split(' ');
}

const NARROWED = SMALLEST.flatMap((rule) => (rule === '~*' ? rulesFor('Only channels') : rule));

async function serverWith(t, command) {
  const server = await redisForTest(t);
  await server.client.sendCommand(command);
  return { ...server, url: withLogin(server.url) };
}

/** Makes the adapter send a publish again, by losing the reply to it. */
async function publishTwiceOver(t, url) {
  const proxy = await proxyForTest(t, url);
  const queue = await connectQueue(t, { url: proxy.url });
  await Promise.all([proxy.loseReply({ request: /resent/ }), queue.publish('jobs:resent', 'hello')]);
  assert.equal((await queue.stats('jobs:resent')).waiting, 1);
}

describe('the smallest ACL of docs/deployment.md', { concurrency: true }, () => {
  test(
    'allows every feature, even when narrowed to channels that start alike, and no command that goes unused',
    { concurrency: true },
    async (t) => {
      const { url, client } = await serverWith(t, NARROWED);
      await exerciseEveryFeature(t, url, (index) => `jobs:${index}`);
      await publishTwiceOver(t, url);
      // A shared read waits only on a channel that stays empty.
      record(await connectQueue(t, { url, readConnections: 'shared' }), 'jobs:empty');
      await until(() => commandCalls(client, 'xread'), 'a shared read waits');
      // Without the registry, which is not among these keys, channels are found by a scan.
      const refusals = refusalsIn(await client.sendCommand(['ACL', 'LOG']));
      assert.deepEqual(
        refusals.filter((name) => !name.endsWith(':channel-registry')),
        [],
      );
      const queue = await connectQueue(t, { url });
      await assert.rejects(queue.publish('other', 'hello'), queueError('PERMISSION_DENIED', /key/));

      const statistics = await client.sendCommand(['INFO', 'commandstats']);
      const granted = SMALLEST.filter((rule) => rule.startsWith('+')).map((rule) => rule.slice(1));
      const isUsed = (name) =>
        [name, name.split('|')[0]].some((key) => statistics.includes(`cmdstat_${key}:`));
      assert.deepEqual(
        granted.filter((name) => !isUsed(name)),
        [],
      );
    },
  );

  test('holds nothing from @admin or @dangerous', async (t) => {
    const { client } = await redisForTest(t);
    for (const category of ['admin', 'dangerous']) {
      const commands = await client.sendCommand(['ACL', 'CAT', category]);
      assert.deepEqual(
        commands.filter((name) => SMALLEST.includes(`+${name}`)),
        [],
      );
    }
  });

  test('satisfies the doctor, who names a command that is missing', async (t) => {
    const { url, client } = await serverWith(t, SMALLEST);
    await roundTrip(t, { url });
    const healthy = await runCommand(['doctor'], { url });
    assert.equal(healthy.code, 0, healthy.stdout + healthy.stderr);

    await client.sendCommand(['ACL', 'SETUSER', 'queue', '-xclaim']);
    const { code, stdout } = await runCommand(['doctor'], { url });
    assert.equal(code, 1);
    assert.match(stdout, /xclaim/i);
  });

  test('is probed by the doctor in full, with the additions for Cluster', async (t) => {
    const { url, nodes } = disposeAfter(t, await startCluster({ shards: 1 }));
    const toConnect = ['+ping', '+time', '+cluster|slots'];
    await nodes[0].call(...SMALLEST.filter((rule) => !rule.startsWith('+')), ...toConnect);
    const findings = JSON.parse((await runCommand(['doctor', '--json'], { url: withLogin(url) })).stdout);
    const named = findings.find(({ check }) => check === 'permissions').remedy.split(' ');
    const isNamed = (rule) =>
      [...toConnect, ...named].some((name) => [rule, rule.split('|')[0]].includes(name));
    const needed = [...SMALLEST, ...rulesFor('Cluster')].filter((rule) => rule.startsWith('+'));
    assert.deepEqual(
      needed.filter((rule) => !isNamed(rule)),
      [],
    );
  });

  test('takes a database number with its addition', async (t) => {
    const { url } = await serverWith(t, [...SMALLEST, ...rulesFor('A database')]);
    await roundTrip(t, { url: `${url}/3` });
  });

  test("can be narrowed to an adapter's prefix, and names the rules for another", async (t) => {
    const [keys, topic] = rulesFor('Only the prefix');
    const narrowed = SMALLEST.map((rule) => ({ '~*': keys, '&digiforce-queue': topic })[rule] ?? rule);
    const { url, client } = await serverWith(t, narrowed);
    const { queue, channel } = await roundTrip(t, { url, prefix: 'staging:' });
    const { id } = await queue.channel(channel).publish('later', { delay: 10, keep: 60_000 });
    await queue.channel(channel).result(id);
    await queue.pause('other');
    assert.deepEqual(await queue.channels(), [channel, 'other']);
    const doctor = async (prefix) => (await runCommand(['doctor', '--prefix', prefix], { url })).stdout;
    assert.match(await doctor('staging:'), /every command is allowed/);
    assert.deepEqual(refusalsIn(await client.sendCommand(['ACL', 'LOG'])), []);

    const prefix = 'staging:[2]';
    const missing = [String.raw`~staging:\[2\]{*`, String.raw`&staging:\[2\]digiforce-queue`];
    const other = await connectQueue(t, { url, prefix });
    await assert.rejects(other.publish(channel, 1), queueError('PERMISSION_DENIED', `add ${missing[0]} to`));
    const advice = await doctor(prefix);
    assert.ok(advice.includes(`ACL SETUSER <user> ${missing.join(' ')}\n`), advice);
    await client.sendCommand(['ACL', 'SETUSER', 'queue', ...missing]);
    await other.publish(channel, 1);
    assert.match(await doctor(prefix), /every command is allowed/);
  });

  test('when narrowed wrongly, names the rule that is missing, which then suffices', async (t) => {
    const { url, client } = await serverWith(t, SMALLEST);
    for (const [granted, channel, missing] of [
      ['~shop:*', 'shop:mail', '~{shop:*'],
      ['~{shop:*', 'shop:mail', '~shop:*'],
      ['~shop:*', 'mail', '~mail ~{mail}:*'],
      ['~shop:*', '{eu}:mail', '~{eu}:*'],
      ['~shop:*', 'my [shop]:mail', String.raw`~my?\[shop\]:* ~{my?\[shop\]:*`],
    ]) {
      await client.sendCommand(['ACL', 'SETUSER', 'queue', 'resetkeys', granted]);
      const queue = await connectQueue(t, { url });
      const namesRule = queueError('PERMISSION_DENIED', `add ${missing} to`);
      await assert.rejects(queue.publish(channel, 'hello'), namesRule);
      await assert.rejects(queue.stats(channel), namesRule);

      await client.sendCommand(['ACL', 'SETUSER', 'queue', ...missing.split(' ')]);
      const attempts = record(queue, channel);
      await queue.publish(channel, 'hello');
      await until(() => attempts.length === 1, 'the message arrives');
      await queue.close();
    }
  });

  test("when narrowed, overlooks other applications' channels", async (t) => {
    const { url, client } = await serverWith(t, NARROWED);
    await client.sendCommand(['XADD', '{dying}:deadletter', '*', 'content', '1']);
    await client.sendCommand(['ZADD', '{waiting}:delayed', '1', 'id']);
    await client.sendCommand(['SET', '{resting}:paused', '1']);

    assert.equal((await runCommand(['stats'], { url })).stdout, 'No channels.\n');
    const { code, stdout } = await runCommand(['doctor'], { url });
    assert.equal(code, 0, stdout);
  });

  test('works on Cluster with its additions, through a migration', async (t) => {
    const cluster = disposeAfter(t, await startCluster({ shards: 2 }));
    for (const node of cluster.nodes) await node.call(...SMALLEST, ...rulesFor('Cluster'));
    const { queue, channel } = await roundTrip(t, { url: withLogin(cluster.url) });
    const attempts = record(queue, `{${channel}}:other`);
    await cluster.migrateSlot(channel, {
      afterStep: () => void queue.publish(`{${channel}}:other`, 'moving'),
    });
    await until(() => attempts.length >= 2, 'messages flow');
    assert.ok((await queue.channels()).includes(channel));
    for (const node of cluster.nodes) assert.deepEqual(refusalsIn(await node.call('ACL', 'LOG')), []);
  });

  test('works under Sentinel with its addition for waitReplicas', async (t) => {
    const topology = disposeAfter(
      t,
      await startSentinel({ replicas: 1, sentinels: 1, failureTimeout: NEVER }),
    );
    const [primary] = topology.nodes;
    await primary.call(...SMALLEST, ...rulesFor('`waitReplicas`'));
    await roundTrip(t, { url: withLogin(topology.url), waitReplicas: 1 });
    assert.deepEqual(refusalsIn(await primary.call('ACL', 'LOG')), []);
  });
});
