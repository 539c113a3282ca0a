import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { hashFile } from '../../examples/hash-files/files.mjs';
import { checkResults } from '../../examples/hash-files/report.mjs';
import { root } from '../../scripts/paths.mjs';
import { redisForTest } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';

const never = new AbortController().signal;

function folderWith(t, fileCount) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'queue demo '));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  for (let index = 0; index < fileCount; index++) fs.writeFileSync(join(folder, `${index}.txt`), `${index}`);
  return folder;
}

/** Starts the demo in a process group of its own, as a shell does. */
function startDemo(t, args, { env, cwd = root, throughNpm } = {}) {
  const [program, ...command] = throughNpm
    ? ['npm', '--prefix', root, 'run', 'demo', '--']
    : [process.execPath, join(root, 'examples/hash-files/demo.mjs')];
  const child = spawn(program, [...command, ...args], {
    cwd,
    detached: true,
    env: { ...process.env, QUEUE_ADAPTER_REDIS_URL: '', DIGIFORCE_QUEUE_SKIP_BUILD: '1', ...env },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += text));
  // The workers share these pipes, so `close` comes only when they have ended too.
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  t.after(() => child.kill() && ended);
  return {
    ended,
    pressCtrlC: () => process.kill(-child.pid, 'SIGINT'),
    printed: (pattern) =>
      until(
        () => pattern.exec(output),
        () => `${pattern} in:\n${output}`,
        { timeout: 60_000 },
      ),
  };
}

async function assertSucceeds(demo, patterns) {
  const { code, output } = await demo.ended;
  assert.equal(code, 0, output);
  for (const pattern of patterns) assert.match(output, pattern);
  return output;
}

describe('the demo', { concurrency: 3, timeout: 180_000 }, () => {
  test('retries a failure, survives a killed worker and checks its results', async (t) => {
    const folder = folderWith(t, 300);
    await assertSucceeds(startDemo(t, [basename(folder)], { cwd: dirname(folder), throughNpm: true }), [
      /Hashing: 300 of 300/,
      /Retried: .* failed once, then succeeded/,
      /Killed: worker-\d[^]*Recovered: /,
      /[1-9]\d* jobs? came back/,
      /Rate: [\d,]+ files\/s/,
      /Checked 300 results against a direct computation: all equal/,
      /Shut down gracefully/,
    ]);
  });

  test('shows all of that with a single file', async (t) => {
    await assertSucceeds(startDemo(t, [folderWith(t, 1)]), [
      /Retried/,
      /1 job came back/,
      /Checked 1 result /,
    ]);
  });

  test('copes with odd names, links and pipes', { skip: process.platform !== 'linux' }, async (t) => {
    const folder = folderWith(t, 0);
    for (const name of ['\x1b[31mred\nline', '\x1b[2J "日本語" \u009b'])
      fs.writeFileSync(join(folder, name), name);
    fs.mkdirSync(join(folder, 'nested'));
    fs.writeFileSync(Buffer.concat([Buffer.from(join(folder, 'nested/not-utf8-')), Buffer.of(0xff)]), '');
    fs.symlinkSync(folder, join(folder, 'loop'));
    fs.symlinkSync('nowhere', join(folder, 'dangling'));
    execFileSync('mkfifo', [join(folder, 'pipe')]);

    const patterns = [/Skipped links and special files: 3/, /Hashed 3 files/, /Checked 3 results/];
    assert.doesNotMatch(await assertSucceeds(startDemo(t, [folder]), patterns), /[^\n\P{Cc}]/u);
  });

  test(
    'counts what it may not read',
    { skip: process.getuid?.() === 0 && 'root reads everything' },
    async (t) => {
      const folder = folderWith(t, 3);
      fs.chmodSync(join(folder, '1.txt'), 0);
      fs.mkdirSync(join(folder, 'private'), 0);
      const patterns = [/Skipped 1 folder/, /Hashed 2 files/, /1 file could not be read/];
      await assertSucceeds(startDemo(t, [folder]), patterns).finally(() =>
        fs.rmdirSync(join(folder, 'private')),
      );
    },
  );

  test('has nothing to do in an empty folder', async (t) => {
    await assertSucceeds(startDemo(t, [folderWith(t, 0)]), [/nothing to hash/]);
  });

  test('refuses bad input in one line', async (t) => {
    const folder = folderWith(t, 1);
    for (const [args, expected] of [
      [[join(folder, 'missing')], /^Cannot read the folder ".*missing": ENOENT\n$/],
      [[join(folder, '0.txt')], /^Cannot read the folder ".*0.txt": ENOTDIR\n$/],
      [['--dashbored'], /^Usage: .*\n$/],
    ]) {
      const { code, output } = await startDemo(t, args).ended;
      assert.equal(code, 1);
      assert.match(output, expected);
    }
  });

  test('uses QUEUE_ADAPTER_REDIS_URL, hides its password and leaves no lasting key', async (t) => {
    const { port, client } = await redisForTest(t, { password: 'hunter2' });
    const env = { QUEUE_ADAPTER_REDIS_URL: `redis://:hunter2@127.0.0.1:${port}` };
    const output = await assertSucceeds(startDemo(t, [folderWith(t, 20)], { env }), [/Checked 20 results/]);
    assert.doesNotMatch(output, /hunter2|private Redis/);
    assert.match(await client.info('commandstats'), /cmdstat_xreadgroup/);
    for (const key of await client.keys('*')) assert.notEqual(await client.pTTL(key), -1, `${key} is left`);
  });

  test('stops everything on Ctrl-C', async (t) => {
    const demo = startDemo(t, [folderWith(t, 50)]);
    const [, port] = await demo.printed(/private Redis at redis:\/\/127\.0\.0\.1:(\d+)[^]*Killed/);
    demo.pressCtrlC();
    const { code, output } = await demo.ended;
    assert.equal(code, 130, output);
    assert.match(output, /Shut down gracefully/);
    await assert.rejects(once(connect(Number(port), '127.0.0.1'), 'connect'), { code: 'ECONNREFUSED' });
  });

  test('with --dashboard, serves it until Ctrl-C', async (t) => {
    const demo = startDemo(t, [folderWith(t, 20), '--dashboard']);
    const [link] = await demo.printed(/http:\/\/127\.0\.0\.1:\d+\/#token=\S+/);
    assert.match(await (await fetch(link)).text(), /<title>/);
    demo.pressCtrlC();
    await assertSucceeds(demo, [/Checked 20 results/, /Shut down gracefully/]);
    await assert.rejects(fetch(link));
  });
});

test('a file that has vanished has no hash', async (t) => {
  assert.deepEqual(await hashFile(join(folderWith(t, 0), 'gone'), never), { sha256: null, bytes: 0 });
});

test('the check fails on a wrong hash', async (t) => {
  const path = join(folderWith(t, 1), '0.txt');
  const results = new Map([[path, { path, sha256: 'wrong' }]]);
  await assert.rejects(checkResults({ results }, Infinity, never), /differs from a direct computation/);
});
