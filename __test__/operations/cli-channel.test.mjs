// The commands that follow a message or configure a channel, and --prefix.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { callDashboard, expectExit, runJson, startDashboard } from '../support/command.mjs';
import { fail } from '../support/handlers.mjs';
import { countsOf } from '../support/inspect.mjs';
import { connectQueue } from '../support/queue.mjs';
import { keysOfChannel, redisForFile, uniqueChannel } from '../support/redis.mjs';
import { makeDeadLetters } from '../support/states.mjs';
import { STEERING_CHARACTER, STEERING_TEXT } from '../support/steering.mjs';
import { HOUR } from '../support/times.mjs';
import { aborted, until } from '../support/wait.mjs';

const { url, client } = await redisForFile();

async function open(t, options) {
  const name = uniqueChannel();
  return { name, channel: (await connectQueue(t, { url, ...options })).channel(name) };
}

const printed = async (...args) => (await expectExit(0, args, { url })).stdout;
const refusal = async (code, args, input) => (await expectExit(code, args, { url, input })).stderr;

describe('the command', { concurrency: 3 }, () => {
  test('status shows what the API does, as text', async (t) => {
    const { name, channel } = await open(t);
    const later = await channel.publish('later', { delay: 2 * HOUR });
    await channel.publish('works', { id: 'works', keep: HOUR });
    await channel.publish('dies', { id: 'dies' });
    channel.subscribe({
      process(message, { progress }) {
        if (message === 'dies') throw new Error(STEERING_TEXT);
        progress({ step: 1 });
        return { text: STEERING_TEXT };
      },
    });
    await channel.settled();

    for (const [id, text] of [
      [later.id, /^state +delayed\nretried +0\ndue in +(1h59m|2h00m)\npublished +\S+Z\n$/],
      [
        'works',
        /^state +done\nretried +0\npublished +\S+Z\nended +\S+Z\nprogress +\{"step":1\}\nresult +\{"text":"a.*z"\}\nattempt +\S+Z for \S+ on \w+: done\n$/,
      ],
      [
        'dies',
        /^state +dead\nretried +0\npublished +\S+Z\nended +\S+Z\nattempt +\S+Z for .*: Error: a.*\nerror +Error: a/,
      ],
    ]) {
      assert.deepEqual(await runJson(['status', name, id], { url }), await channel.status(id));
      const shown = await printed('status', name, id);
      assert.match(shown, text);
      assert.doesNotMatch(shown, STEERING_CHARACTER);
    }
    const unknown = await expectExit(1, ['status', name, STEERING_TEXT, '--json'], { url });
    assert.equal(unknown.stdout, 'null\n');
    assert.match(unknown.stderr, /no message/);
    assert.doesNotMatch(unknown.stderr, STEERING_CHARACTER);
    assert.match(await refusal(2, ['status', `${name}x`, 'works']), /there is no channel/);
  });

  test('cancel needs --yes, and ends with 1 when it comes too late', async (t) => {
    const { name, channel } = await open(t);
    const cancel = (id) => ['cancel', name, id, '--yes'];
    await channel.publish('later', { id: 'later', delay: HOUR, keep: HOUR });
    assert.match(await refusal(2, ['cancel', name, 'later']), /--yes/);
    assert.deepEqual(await runJson(cancel('later'), { url }), { id: 'later', answer: 'removed' });
    assert.equal((await runJson(['status', name, 'later'], { url })).state, 'cancelled');

    await channel.publish('runs', { id: 'runs', keep: HOUR, timeout: 0 });
    const signals = [];
    channel.subscribe({ process: (_, { signal }) => (signals.push(signal), aborted(signal)) });
    await until(() => signals.length > 0, 'the handler starts');
    assert.match(await printed(...cancel('runs')), /^signalled runs/);
    await until(() => signals[0].aborted, 'the abort');
    await channel.settled();
    assert.match(await refusal(1, cancel('runs')), /already ended/);
    assert.match(await refusal(1, cancel('never')), /no message "never"/);
  });

  test('waiting lists in pages, and clear deletes waiting and delayed messages', async (t) => {
    const { name, channel } = await open(t);
    await makeDeadLetters(url, name, ['stays']);
    for (const message of [{ n: 0 }, STEERING_TEXT, 'x'.repeat(500)]) await channel.publish(message);
    await channel.publish('later', { delay: HOUR });
    const all = await channel.waiting();
    assert.deepEqual(await runJson(['waiting', name], { url }), all);
    assert.deepEqual(await runJson(['waiting', name, '--after', all[0].id, '--limit', '1'], { url }), [
      all[1],
    ]);
    const table = await printed('waiting', name);
    assert.match(table, /WAITING FOR.*\n.*\{"n":0\}\n.*\n.*x…\n$/);
    assert.doesNotMatch(table, STEERING_CHARACTER);

    assert.match(await refusal(2, ['clear', name], 'y\n'), /3 waiting and 1 delayed message .*--yes/);
    assert.deepEqual(await runJson(['clear', name, '--yes'], { url }), { cleared: 4 });
    assert.deepEqual(countsOf(await channel.stats()), { waiting: 0, active: 0, delayed: 0, dead: 1 });
    assert.equal(await printed('waiting', name), 'No waiting messages.\n');
  });

  test('configure changes only what is given, and reads what it prints', async (t) => {
    const { name, channel } = await open(t);
    const words = ['maxLen=5', 'overflow=reject', 'groups.rate.max=10', 'groups.rate.per=1000'];
    const groups = { rate: { max: 10, per: 1000 } };
    assert.equal(await printed('configure', name, ...words), `${words.join('\n')}\n`);
    assert.deepEqual(await channel.settings(), { maxLen: 5, overflow: 'reject', groups });
    await printed('configure', name, 'maxLen=null');
    await printed('configure', name, '{"overflow":null,"deadline":9}');
    assert.deepEqual(await runJson(['configure', name], { url }), { groups, deadline: 9 });

    assert.equal(await printed('configure', name, '--group', 'a', 'concurrency=2'), 'concurrency=2\n');
    assert.deepEqual(await channel.settings({ group: 'a' }), { concurrency: 2 });
    assert.equal(await printed('configure', name, '--group', 'b'), 'No settings.\n');
  });

  test('configure refuses wrong input by name, and stores none of it', async (t) => {
    const { name, channel } = await open(t);
    await channel.configure({ maxLen: 5 });
    await channel.publish(1);
    for (const [args, cause] of [
      [[name, 'maxLen=6', 'concurency=1'], /did you mean concurrency/],
      [[name, 'maxLen=1,000'], /maxLen must be a whole number/],
      [[name, 'maxLen='], /maxLen must be a whole number/],
      [[name, 'maxLen', '6'], /"maxLen" is not name=value/],
      [[name, 'rate=null', 'rate.max=1'], /second time/],
      [[name, 'rate.max=1'], /rate\.per is required/],
      [[name, '{maxLen:6}'], /not JSON/],
      [[name, '--group', '', 'maxLen=6'], /group must be/],
      [[`${name}x`, 'maxLen=6'], /did you mean .*--new/],
      [['unheard-of'], /there is no channel/],
    ]) {
      assert.match(await refusal(2, ['configure', ...args]), cause);
    }
    assert.deepEqual(await channel.settings(), { maxLen: 5 });
    assert.deepEqual(await keysOfChannel(client, `${name}x`), []);
    assert.equal(await printed('configure', `${name}x`, 'maxLen=6', '--new'), 'maxLen=6\n');
  });

  test('a replay ends with 1 when a letter stays because its id is in use', async (t) => {
    const { name, channel } = await open(t);
    for (const id of ['free', 'taken']) await channel.publish(1, { id });
    channel.subscribe({ process: fail });
    await channel.settled();
    await channel.unsubscribe();
    await channel.publish(2, { id: 'taken' });
    assert.match(await refusal(1, ['dead', 'replay', name, '--all']), /^1 remain: the id is in use/);
    assert.deepEqual(countsOf(await channel.stats()), { waiting: 2, active: 0, delayed: 0, dead: 1 });
  });

  test('publish takes an id, keeps an outcome and debounces', async (t) => {
    const { name, channel } = await open(t);
    const publish = (input, ...args) => runJson(['publish', name, ...args], { url, input });
    const withId = ['--id', 'order 7', '--keep', `${HOUR}`];
    assert.deepEqual(await publish('1', ...withId), { published: 1, duplicates: 0, ids: ['order 7'] });
    assert.equal(
      (await expectExit(0, ['publish', name, ...withId], { url, input: '2' })).stdout,
      'published 0 messages\n1 duplicate of a message that was there already\nmessage id  order 7\n',
    );
    const { ids } = await publish('3\n4', '--keep', `${HOUR}`);
    channel.subscribe({ process: (number) => number * 10 });
    assert.deepEqual(await Promise.all(['order 7', ...ids].map((id) => channel.result(id))), [10, 30, 40]);

    const debounce = [
      '--debounce',
      'key',
      '--debounce-wait',
      `${9 * HOUR}`,
      '--debounce-max-wait',
      `${HOUR}`,
    ];
    const debounced = await publish('5\n6', ...debounce);
    const [{ messageId, content, dueAt }, ...others] = await channel.delayed();
    assert.deepEqual(debounced, { published: 1, duplicates: 1, ids: [messageId, messageId] });
    assert.deepEqual([content, others], [6, []]);
    assert.ok(dueAt < Date.now() + 2 * HOUR);
  });

  test('publish refuses wrong options before it stores anything', async () => {
    const name = uniqueChannel();
    for (const [args, cause] of [
      [['--id', 'a'], /--id names one message, and there are 2/],
      [['--id', ''], /id must be/],
      [['--keep', '-1'], /--keep/],
      [['--debounce', 'a'], /--debounce-wait/],
      [['--debounce-wait', '5'], /--debounce </],
      [['--debounce', 'a', '--debounce-wait', '5', '--delay', '5'], /can not be used with delay/],
    ]) {
      assert.match(await refusal(2, ['publish', name, ...args], '1\n2'), cause);
    }
    assert.deepEqual(await keysOfChannel(client, name), []);
  });

  test('--prefix overrides QUEUE_PREFIX, in the dashboard too', async (t) => {
    const { name, channel } = await open(t, { prefix: 'staging:' });
    const env = { QUEUE_PREFIX: 'staging:' };
    await expectExit(0, ['publish', name], { url, env, input: '1' });
    assert.equal((await channel.stats()).waiting, 1);
    assert.deepEqual(Object.keys(await runJson(['--prefix', 'staging:', 'stats'], { url })), [name]);
    await expectExit(2, ['stats', name, '--prefix', ''], { url, env });
    assert.equal(await printed('stats', '--prefix', 'staging'), 'No channels under the prefix "staging".\n');
    assert.match(await refusal(2, ['waiting', name, '--prefix', 'test:']), /under the prefix "test:"/);
    assert.match(await refusal(2, ['stats', '--prefix', '{a}']), /prefix must be .* without braces/);

    const options = { args: ['--prefix', 'staging:'], env: { QUEUE_PREFIX: 'test:' } };
    const dashboard = await startDashboard(t, url, options);
    const { names } = (await callDashboard(dashboard, 'channels', { scan: true })).result;
    const { result } = await callDashboard(dashboard, 'summaries', { channels: names });
    assert.deepEqual(
      result.rows.map((each) => [each.name, each.waiting]),
      [[name, 1]],
    );
  });
});
