import assert from 'node:assert/strict';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { HOST_MODULES, npmInstall, PLUGIN } from './site.mjs';

// The last statement shows that the host's types were found: it would pass were they `any`.
const PROGRAM = `
import type { IEventQueueAdapter } from '@nocobase/server/lib/event-queue';
import RedisQueuePlugin, { RedisQueueAdapter } from '${PLUGIN}';

export const adapter: IEventQueueAdapter = new RedisQueueAdapter({ url: 'redis://localhost' });
export const queueOf = (plugin: RedisQueuePlugin): RedisQueueAdapter | undefined => plugin.queue;
export const inTransaction = (plugin: RedisQueuePlugin, transaction?: object): Promise<{ id?: string }> =>
  plugin.channel<number>('mail').publish(1, { transaction, group: 'a' });
// @ts-expect-error
export const incomplete: IEventQueueAdapter = { isConnected: () => true };
`;

test("the adapter type-checks as the host's IEventQueueAdapter", (t) => {
  const dir = fs.mkdtempSync(join(tmpdir(), 'queue-types-'));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  npmInstall(dir);
  fs.symlinkSync(join(HOST_MODULES, '@nocobase'), join(dir, 'node_modules', '@nocobase'));
  const file = join(dir, 'program.ts');
  fs.writeFileSync(file, PROGRAM);

  const options = { strict: true, noEmit: true, skipLibCheck: true, types: [], module: ts.ModuleKind.Node16 };
  // Only these are read, and not the thousands of files that the rest of the host's types need.
  const declarations = ['@nocobase/server/lib/event-queue.d.ts', `${PLUGIN}/index.d.ts`];
  const files = [file, ...declarations.map((path) => fs.realpathSync(join(dir, 'node_modules', path)))];
  const problems = ts.getPreEmitDiagnostics(ts.createProgram(files, { ...options, noResolve: true }));
  assert.deepEqual(
    problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  );
});
