#!/usr/bin/env node
// dist/cli.js, which is to command.ts what entry.ts is to index.ts.
import { oldNodeError } from './queue/native/unsupported';

const tooOld = oldNodeError();
if (tooOld) {
  console.error(`error: ${tooOld.message}`);
  process.exitCode = 1;
} else {
  require('./command.js');
}
