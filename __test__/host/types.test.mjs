import assert from 'node:assert/strict';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { HOST_MODULES, npmInstall, PLUGIN } from './support/site.mjs';

// The last statement shows that the host's types were found: it would pass were they `any`.
const PROGRAM = `
import type { IEventQueueAdapter } from '@nocobase/server';
import RedisQueuePlugin, { RedisQueueAdapter } from '${PLUGIN}';

export const adapter: IEventQueueAdapter = new RedisQueueAdapter({ url: 'redis://localhost' });
export const queueOf = (plugin: RedisQueuePlugin): RedisQueueAdapter | undefined => plugin.queue;
// @ts-expect-error
export const incomplete: IEventQueueAdapter = { isConnected: () => true };
`;

test("the adapter type-checks as the host's IEventQueueAdapter", async (t) => {
  const dir = fs.mkdtempSync(join(tmpdir(), 'queue-types-'));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  await npmInstall(dir);
  fs.symlinkSync(join(HOST_MODULES, '@nocobase'), join(dir, 'node_modules', '@nocobase'));
  const file = join(dir, 'program.ts');
  fs.writeFileSync(file, PROGRAM);

  const options = { strict: true, noEmit: true, skipLibCheck: true, types: [], module: ts.ModuleKind.Node16 };
  const problems = ts.getPreEmitDiagnostics(ts.createProgram([file], options));
  assert.deepEqual(
    problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  );
});
