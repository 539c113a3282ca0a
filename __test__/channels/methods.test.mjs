// Most of a channel's methods are made from the table of operations, so the compiler can not check that they exist.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import ts from 'typescript';
import { createQueue } from '../support/queue.mjs';

test('a channel has the methods that its type declares, and no others', (t) => {
  const text = readFileSync(new URL('../../index.d.ts', import.meta.url), 'utf8');
  const { statements } = ts.createSourceFile('index.d.ts', text, ts.ScriptTarget.Latest);
  const { members } = statements.find(({ name }) => name?.text === 'Channel');
  const declared = new Set(members.filter(ts.isMethodSignature).map(({ name }) => name.text));

  const found = new Set();
  let object = createQueue(t, { url: 'redis://127.0.0.1' }).channel('mail');
  while ((object = Object.getPrototypeOf(object)) !== Object.prototype) {
    for (const name of Object.getOwnPropertyNames(object)) if (name !== 'constructor') found.add(name);
  }
  assert.deepEqual(found, declared);
});
