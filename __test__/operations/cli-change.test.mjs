import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { COMMAND, expectExit, runJson } from '../support/command.mjs';
import { untilStats } from '../support/inspect.mjs';
import { idsOf, range } from '../support/lists.mjs';
import { startProgram } from '../support/processes.mjs';
import { proxyForTest } from '../support/proxy.mjs';
import { connectQueue, publishAll } from '../support/queue.mjs';
import { redisForFile, streamEntries, uniqueChannel } from '../support/redis.mjs';
import { addAsOriginal, holdAsOriginal, makeDeadLetters } from '../support/states.mjs';
import { until } from '../support/wait.mjs';

const { url, client, dir } = await redisForFile();

async function storedTexts(channel) {
  return (await streamEntries(client, channel)).map(({ fields }) => fields.content);
}

function fileWith(content) {
  const path = join(dir, `${uniqueChannel('my messages')}.jsonl`);
  writeFileSync(path, content);
  return path;
}

describe('publish', { concurrency: 2 }, () => {
  test('stores each line of standard input, in order, with its options', async () => {
    const channel = uniqueChannel();
    // More than are sent at once.
    const lines = range(2100).map((n) => `{"n":${n}}`);
    const args = ['publish', channel, '--max-retries', '3', '--timeout', '500'];
    assert.deepEqual(await runJson(args, { url, input: lines.join('\n') }), { published: 2100 });
    assert.deepEqual(await storedTexts(channel), lines);
    const { maxRetries, timeout } = JSON.parse((await streamEntries(client, channel))[0].fields.options);
    assert.deepEqual([maxRetries, timeout], [3, 500]);
  });

  test('reads a file as Windows saves it, and leaves each value as it is written', async () => {
    const channel = uniqueChannel();
    const values = ['{"name": "Zoë", "id": 12345678901234567890}', '[]', '"a\u2028b"', 'null'];
    const file = fileWith(`\ufeff${values.join(' \r\n\r\n')}\r\n`);
    assert.equal((await expectExit(0, ['publish', channel, file], { url })).stdout, 'published 4 messages\n');
    assert.deepEqual(await storedTexts(channel), values);
  });

  test('names a bad line by its number, and publishes nothing', async () => {
    const channel = uniqueChannel();
    for (const [content, cause] of [
      ['{"a":1}\n\n{"a":2,}\n{"a":3}', /line 3 /],
      ['{"a":1}\n{"a":2} {"a":3}', /line 2 /],
      ['\ufeff\r\n[{"a":1},\r\n {"a":2}]\r\n', /line 2 .*JSON array.*jq -c '\.\[\]'/],
      ['[\n  {"a":1},\n]', /line 1 .*JSON array/],
      [JSON.stringify(range(1000)), /line 1 .*QUEUE_MAX_MESSAGE_SIZE.*array.*jq -c '\.\[\]'/],
      ['{\n  "a": [1]\n}\n{\n  "a": [2]\n}', /line 1 .*several lines.*jq -c \.$/m],
      ['[1]\n[2,\n[3]', /line 2 is not one JSON value/],
      [Buffer.from('1\n"Zoë"', 'latin1'), /line 2 .*UTF-8/],
      [Buffer.from('\ufeff{"a":1}', 'utf16le'), /line 1 .*UTF-8/],
      [`1\n"${'x'.repeat(2000)}"`, /line 2 .*QUEUE_MAX_MESSAGE_SIZE/],
    ]) {
      const options = { url, env: { QUEUE_MAX_MESSAGE_SIZE: '1024' } };
      assert.match((await expectExit(2, ['publish', channel, fileWith(content)], options)).stderr, cause);
    }
    assert.match(
      (await expectExit(2, ['publish', channel, 'missing.jsonl'], { url })).stderr,
      /missing\.jsonl/,
    );
    assert.match(
      (await expectExit(2, ['publish', channel, '--delay', '-5'], { url, input: '1' })).stderr,
      /delay/,
    );
    assert.deepEqual(await client.keys(`*${channel}*`), []);
  });

  test('takes an array on one line as one message, and says so when that is all there is', async () => {
    const channel = uniqueChannel();
    const { stderr } = await expectExit(0, ['publish', channel], { url, input: '[1,2]\n' });
    assert.match(stderr, /array, which makes one message.*jq/);
    assert.equal((await expectExit(0, ['publish', channel], { url, input: '[3]\n[4]' })).stderr, '');
    assert.deepEqual(await storedTexts(channel), ['[1,2]', '[3]', '[4]']);
  });

  test('says where it stopped when the stream is full', async () => {
    const channel = uniqueChannel();
    const options = {
      url,
      input: range(2100).join('\n'),
      env: { QUEUE_MAX_LEN: '100', QUEUE_OVERFLOW: 'reject' },
    };
    const { stdout, stderr } = await expectExit(1, ['publish', channel, '--json'], options);
    const { published } = JSON.parse(stdout);
    assert.deepEqual(await storedTexts(channel), range(published).map(String));
    assert.match(stderr, new RegExp(`line ${published + 1} is the first of ${2100 - published} `));
  });
});

describe('dead replay and dead purge', { concurrency: 2 }, () => {
  test('replay takes ids or --all, and is not refused for room', async () => {
    const channel = uniqueChannel();
    const ids = idsOf(await makeDeadLetters(url, channel, range(5)));
    const replay = ['dead', 'replay', channel];
    assert.deepEqual(await runJson([...replay, ids[3]], { url }), { replayed: 1, remaining: 0 });
    assert.match((await expectExit(1, [...replay, ids[3]], { url })).stderr, /no dead letter/);
    const full = await expectExit(0, [...replay, '--all'], { url, env: { QUEUE_MAX_LEN: '3' } });
    assert.equal(full.stdout, 'replayed 4 dead letters\n');
    assert.deepEqual(await storedTexts(channel), ['3', '0', '1', '2', '4']);
  });

  test('purge needs --yes when there is no terminal', async () => {
    const channel = uniqueChannel();
    const ids = idsOf(await makeDeadLetters(url, channel, range(3)));
    const purge = ['dead', 'purge', channel];
    assert.match((await expectExit(2, [...purge, '--all'], { url, input: 'y\n' })).stderr, /--yes/);
    assert.deepEqual(await runJson([...purge, ids[0], '--yes'], { url }), { purged: 1 });
    assert.deepEqual(await runJson([...purge, '--all', '--yes'], { url }), { purged: 2 });
  });

  const skip = process.platform !== 'linux' && "the terminal comes from util-linux's script";
  test('purge asks on a terminal, where only a yes deletes', { skip }, async (t) => {
    const channel = uniqueChannel();
    await makeDeadLetters(url, channel, range(3));
    const queue = await connectQueue(t, { url });
    for (const [answer, code, dead] of [
      ['\n', 1, 3],
      ['y\n', 0, 0],
    ]) {
      const args = [
        '--quiet',
        '--return',
        '--command',
        `"$COMMAND" dead purge ${channel} --all`,
        '/dev/null',
      ];
      const terminal = startProgram('script', args, { url, env: { COMMAND } });
      await until(() => /Delete 3 dead letters.*\[y\/N\]/.test(terminal.stdout), 'the question');
      terminal.child.stdin.write(answer);
      assert.equal((await terminal.ended).code, code);
      assert.equal((await queue.stats(channel)).dead, dead);
    }
  });
});

describe('the other changes', { concurrency: 2 }, () => {
  test('requeue moves active messages, and ends with 1 for an id that nobody holds', async () => {
    const channel = uniqueChannel();
    const ids = await addAsOriginal(client, channel, 3);
    await holdAsOriginal(client, channel, 'original', 2);
    assert.deepEqual(await runJson(['requeue', channel, ids[0]], { url }), { requeued: 1 });
    assert.match((await expectExit(1, ['requeue', channel, ids[2]], { url })).stderr, /no active message/);
    assert.deepEqual(await storedTexts(channel), ['1', '2', '0']);
  });

  test('pause and resume, with a warning for a name that may be mistyped', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url });
    assert.match((await expectExit(0, ['pause', channel], { url })).stderr, /no consumers and no messages/);
    assert.equal((await queue.stats(channel)).paused, true);
    assert.deepEqual(await runJson(['resume', channel], { url }), { channel, paused: false });
    assert.equal((await queue.stats(channel)).paused, false);
  });

  test('delayed run is not refused for room, and ends with 1 for an unknown id', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url });
    await publishAll(queue, channel, range(3), { delay: 3_600_000 });
    await publishAll(queue, channel, range(200));
    const [first] = idsOf(await queue.delayed(channel));
    const at = { url, env: { QUEUE_MAX_LEN: '10', QUEUE_OVERFLOW: 'dead-letter' } };

    assert.deepEqual(await runJson(['delayed', 'run', channel, first], at), { moved: 1 });
    assert.deepEqual(await runJson(['delayed', 'run', channel, '--all'], at), { moved: 2 });
    await untilStats(queue, channel, { waiting: 203, delayed: 0, dead: 0 });
    assert.match((await expectExit(1, ['delayed', 'run', channel, first], at)).stderr, /no delayed/);
  });

  test('long work shows its progress', async (t) => {
    const channel = uniqueChannel();
    await makeDeadLetters(url, channel, range(1200));
    const link = await proxyForTest(t, url);
    link.delay(150);
    const { stderr } = await expectExit(0, ['dead', 'replay', channel, '--all'], { url: link.url });
    assert.match(stderr, /^replayed \d+ of 1200…$/m);
  });

  test('delayed messages are published, listed, run and removed', async (t) => {
    const channel = uniqueChannel();
    const queue = await connectQueue(t, { url });
    await expectExit(0, ['publish', channel, '--delay', '7200000'], { url, input: '"later"' });
    await publishAll(queue, channel, ['sooner', 'never'], { delay: 3_600_000 });
    const listed = await runJson(['delayed', 'list', channel], { url });
    assert.deepEqual(listed, await queue.delayed(channel));
    assert.match(
      (await expectExit(0, ['delayed', 'list', channel], { url })).stdout,
      /[12]h\d\dm +0 +"later"/,
    );

    assert.deepEqual(await runJson(['delayed', 'run', channel, listed[0].id], { url }), { moved: 1 });
    await expectExit(2, ['delayed', 'remove', channel, listed[1].id], { url });
    assert.deepEqual(await runJson(['delayed', 'remove', channel, listed[1].id, '-y'], { url }), {
      removed: 1,
    });
    assert.deepEqual(await runJson(['delayed', 'run', channel, '--all'], { url }), { moved: 1 });
    await untilStats(queue, channel, { delayed: 0 });
    assert.deepEqual(await storedTexts(channel), ['"sooner"', '"later"']);
  });
});
