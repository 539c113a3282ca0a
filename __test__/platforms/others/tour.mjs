// Runs consumers/tour.mjs and the command in an installed package, against a server that speaks TLS.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { binaryName } from '../../../scripts/platforms.mjs';
import { freePort } from '../../../scripts/redis.mjs';
import { createAuthority, tlsArgs } from '../../support/certificates.mjs';
import { PACKAGE } from '../../support/project.mjs';
import { redisForFile, uniqueChannel } from '../../support/redis.mjs';

const authority = createAuthority();
after(() => authority.dispose());
const tlsPort = await freePort();
const redis = await redisForFile({ args: tlsArgs(tlsPort, authority) });

/** Its output goes to files, since Node.js under Wine can not open a pipe of Linux. */
async function outputOf(cwd, [program, ...args]) {
  const paths = ['stdout', 'stderr'].map((name) => join(cwd, name));
  const files = paths.map((path) => fs.openSync(path, 'w'));
  const child = spawn(program, args, { cwd, stdio: ['ignore', ...files], timeout: 240_000 });
  for (const file of files) fs.closeSync(file);
  const [code, signal] = await once(child, 'exit');
  const [stdout, stderr] = paths.map((path) => fs.readFileSync(path, 'utf8'));
  assert.equal(code, 0, `${program} ended with ${signal ?? code}: ${stdout}${stderr}`);
  return stdout;
}

/** `runtime` is the words that run a script. The process has to end by itself. */
export async function assertTour(project, runtime, platform) {
  const channel = uniqueChannel();
  fs.copyFileSync(authority.caFile, join(project, 'ca.pem'));
  const tour = ['tour.mjs', `rediss://localhost:${tlsPort}`, 'ca.pem', channel];
  assert.deepEqual(JSON.parse(await outputOf(project, [...runtime, ...tour])), {
    plugin: 'function',
    results: ['chào 世界 0', 'again 1', 'later 0'],
    newYear: '12-31T15:00',
    binaries: [binaryName(platform)],
  });

  const stats = [`node_modules/${PACKAGE}/dist/cli.js`, 'stats', channel, '--url', redis.url];
  assert.match(await outputOf(project, [...runtime, ...stats]), new RegExp(channel));
}
