// Every `ts` and `js` sample of the manual is compiled, and then run by itself against an empty Redis.
// - It may use the exports of prelude.mts.
// - A comment `// prints TEXT` promises that line of output.
// - A first line `// NAME.mjs` makes it a file that other samples can name.
// - `<!-- not run: REASON -->` before it leaves it at compiling.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { root } from '../../scripts/paths.mjs';
import { findRedisServer } from '../../scripts/redis.mjs';
import { record } from '../support/handlers.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForFile } from '../support/redis.mjs';
import { until } from '../support/wait.mjs';
import { nodesOf } from './pages.mjs';

const COMPILED = ['ts', 'js'];
const NOT_CODE = ['sh', 'python', 'text', 'yaml', 'dockerfile'];
/** In a sample, it stands for the test's server. */
const LOCAL_URL = 'redis://localhost:6379';

// The benchmarks' peers include BullMQ.
const PACKAGES = {
  'digiforce-plugin-queue-adapter-redis': root,
  bullmq: join(root, 'bench/node_modules/bullmq'),
  express: join(root, '__test__/frameworks/node_modules/express'),
  fastify: join(root, '__test__/frameworks/node_modules/fastify'),
  zod: join(root, 'node_modules/zod'),
  '@opentelemetry': join(root, 'node_modules/@opentelemetry'),
  '@types/node': join(root, 'node_modules/@types/node'),
  '@types/express': join(root, '__test__/frameworks/node_modules/@types/express'),
};

const server = await redisForFile();
const env = {
  PATH: process.env.PATH,
  REDIS_SERVER: await findRedisServer(),
  QUEUE_ADAPTER_REDIS_URL: server.url,
};
const project = mkdtempSync(join(tmpdir(), 'queue-manual-'));
after(() => rmSync(project, { recursive: true }));

const samples = nodesOf('code')
  .filter(({ lang }) => COMPILED.includes(lang))
  .map((block) => ({
    ...block,
    name: /^\/\/ ([\w-]+)\.mjs\n/.exec(block.value)?.[1] ?? block.place.replace(/\W/g, '-'),
    whyNotRun: /^<!-- not run: (.+) -->$/.exec(block.before.value)?.[1],
  }));

/** Resolves to Node's standard output, and rejects with all its output when it fails. */
async function node(...args) {
  const options = { cwd: project, env, timeout: 200_000 };
  const { stdout } = await promisify(execFile)(process.execPath, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

const write = (file, text) => writeFileSync(join(project, file), text);

function writeProject() {
  mkdirSync(join(project, 'node_modules/@types'), { recursive: true });
  for (const [name, folder] of Object.entries(PACKAGES)) {
    symlinkSync(folder, join(project, 'node_modules', name));
  }
  const prelude = readFileSync(new URL('prelude.mts', import.meta.url), 'utf8');
  const globals = prelude
    .match(/(?<=^export (declare )?const )\w+/gm)
    .map((name) => `declare const ${name}: typeof import('./prelude.mjs').${name};`);
  write('prelude.mts', prelude);
  write('globals.d.ts', globals.join('\n'));
  for (const { name, lang, line, value } of samples) {
    // The blank lines make an error's line number that of the page.
    write(`${name}.m${lang}`, '\n'.repeat(line) + value.replaceAll(LOCAL_URL, server.url));
  }
  const compilerOptions = {
    strict: true,
    checkJs: true,
    skipLibCheck: true,
    module: 'nodenext',
    target: 'es2022',
    lib: ['es2023'],
    types: ['node'],
    outDir: 'out',
  };
  write('tsconfig.json', JSON.stringify({ compilerOptions }));
}

writeProject();

test('every block names a language that is checked, or one that is not code', () => {
  const unknown = nodesOf('code').filter(({ lang }) => ![...COMPILED, ...NOT_CODE].includes(lang));
  assert.deepEqual(
    unknown.map(({ place }) => place),
    [],
  );
});

test("every sample compiles against the package's types", async () => {
  assert.ok(samples.length > 0);
  assert.equal(await node(join(root, 'node_modules/typescript/bin/tsc')), '');
});

for (const { place, name, value } of samples.filter(({ whyNotRun }) => !whyNotRun)) {
  test(`${place} runs`, async () => {
    assert.doesNotMatch(value.replaceAll(LOCAL_URL, ''), /:\/\//, 'a sample that runs names no other server');
    await server.client.flushAll();
    const file = `out/${name}.mjs`;
    if (value.includes("from 'node:test'")) {
      // A test file is a whole program, and has to end by itself.
      assert.match(await node('--test-reporter=tap', file), /^# pass [1-9]/m);
      return;
    }
    const output = await node(join(root, '__test__/docs/run-sample.mjs'), 'out/prelude.mjs', file);
    for (const promised of value.match(/(?<=\/\/ prints ).+/g) ?? []) {
      assert.ok(output.split('\n').includes(promised), `"${promised}" is missing from:\n${output}`);
    }
  });
}

test('the bridge moves each job of a BullMQ queue once, and loses none to a full channel', async (t) => {
  await server.client.flushAll();
  const { Queue } = createRequire(join(root, 'bench/package.json'))('bullmq');
  const old = new Queue('mail', { connection: { url: server.url } });
  t.after(() => old.close());
  const options = { removeOnFail: true };
  await old.add('welcome', { to: 'first', name: 'Ann' }, options);
  await old.add('welcome', { to: 'prioritised' }, { ...options, priority: 5 });
  await old.add('receipt', { to: 'delayed', total: 3 }, { ...options, delay: 3_600_000 });

  const queue = await connectQueue(t, { url: server.url });
  const mail = queue.channel('mail');
  await mail.configure({ maxLen: 1, overflow: 'reject' });

  const { name } = samples.find(({ value }) => value.includes('const bridge = '));
  const bridge = spawn(process.execPath, [`out/${name}.mjs`], { cwd: project, env, stdio: 'ignore' });
  t.after(() => bridge.kill('SIGKILL'));
  await until(async () => (await old.getDelayedCount()) === 2, 'the refused job to be put off');
  assert.equal((await mail.stats()).waiting, 1);

  await mail.configure({ maxLen: null });
  const attempts = record(queue, 'mail');
  await until(async () => {
    await old.promoteJobs();
    return (await old.getCompletedCount()) === 3;
  }, 'all jobs to cross');
  await mail.settled();

  assert.deepEqual(
    attempts
      .map(({ message, context }) => [message, context.priority])
      .sort(([a], [b]) => a.data.to.localeCompare(b.data.to)),
    [
      [{ name: 'receipt', data: { to: 'delayed', total: 3 } }, 0],
      [{ name: 'welcome', data: { to: 'first', name: 'Ann' } }, 0],
      [{ name: 'welcome', data: { to: 'prioritised' } }, -5],
    ],
  );
  bridge.kill('SIGTERM');
  assert.deepEqual(await once(bridge, 'close'), [0, null]);
});
