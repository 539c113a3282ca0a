// Bun, Deno, and Node.js versions that are too old, each with this checkout's build.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { basename } from 'node:path';
import { describe, test } from 'node:test';
import { root } from '../../../scripts/paths.mjs';
import { currentPlatform } from '../../../scripts/platforms.mjs';
import { CONTRACT, testFiles } from '../../../scripts/test-files.mjs';
import { run } from '../../support/processes.mjs';
import { pack, PACKAGE, projectWith } from '../../support/project.mjs';
import { redisForTest, uniqueChannel } from '../../support/redis.mjs';
import { bun, deno, node } from './programs.mjs';
import { assertTour } from './tour.mjs';

/** Contract tests that need what Bun does not have. docs/platforms.md says what follows for a program. */
const NOT_ON_BUN = [
  // Its async stack traces end at a `catch`, and ignore a name that is given at run time.
  'that awaits (drain|close) .* is refused by name',
  // It has no way out of an async context, and this test imports the package within one.
  'every callback starts in a clean async context',
  // It answers several wake-ups in one turn of its event loop.
  'share one budget for each turn',
];

const project = await projectWith(['--ignore-scripts', '--offline', (await pack()).tarball]);

const RUNTIMES = {
  Bun: [bun(), 'run'],
  Deno: [deno(), 'run', '--allow-ffi', '--allow-read', '--allow-env', '--allow-sys'],
};

for (const [name, runtime] of Object.entries(RUNTIMES)) {
  test(`${name} moves messages`, () => assertTour(project, runtime, currentPlatform()));

  test(`${name} keeps a request's async context from callbacks, once the package is imported`, async (t) => {
    const { url } = await redisForTest(t);
    const [program, ...flags] = runtime;
    const script = ['--preload', './dist/index.mjs', '__test__/support/programs/contexts.mjs'];
    const seen = JSON.parse(await run(root, program, [...flags, ...script, url, uniqueChannel()]));
    for (const place of ['logger', 'idle', 'handler', 'abort', 'listener']) {
      assert.deepEqual(seen[place], ['clean'], place);
    }
  });
}

// The first can not parse the package, and the second can.
for (const version of ['12.22.12', '18.20.8']) {
  test(`Node.js ${version} is told that it is too old`, async () => {
    const tooOld = new RegExp(`needs Node\\.js 20 or later, and .+ is ${version}`);
    for (const args of [
      ['-e', `new (require('${PACKAGE}').RedisQueueAdapter)()`],
      [
        '--input-type=module',
        '-e',
        `import { RedisQueueAdapter } from '${PACKAGE}'; new RedisQueueAdapter()`,
      ],
      ['node_modules/.bin/digiforce-queue', '--help'],
    ]) {
      await assert.rejects(run(project, node(version), args), tooOld);
    }
  });
}

describe('the contract on Bun', { concurrency: availableParallelism() }, () => {
  const flags = ['--timeout=60000', `--test-name-pattern=^(?!.*(${NOT_ON_BUN.join('|')}))`];
  for (const file of CONTRACT.flatMap(testFiles)) {
    test(basename(file), () => run(root, bun(), ['test', ...flags, file]));
  }
});
