import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../../scripts/paths.mjs';
import { run } from '../../support/processes.mjs';
import { projectWithCopy } from '../../support/project.mjs';

const project = projectWithCopy();
for (const name of ['zod', 'valibot']) {
  symlinkSync(join(root, 'node_modules', name), join(project, 'node_modules', name));
}
const flags = ['--strict', '--noEmit', '--skipLibCheck', '--target', 'es2022', '--module', 'node16'];
const tsc = join(root, 'node_modules/typescript/bin/tsc');
const compile = (...args) => run(project, process.execPath, [tsc, ...flags, ...args]);

test('wrong use of a typed channel does not compile, and a schema gives its types', async () => {
  assert.equal(await compile('channel-types.ts'), '');
});

test('the same holds under exactOptionalPropertyTypes', async () => {
  assert.equal(await compile('--exactOptionalPropertyTypes', 'channel-types.ts'), '');
});
