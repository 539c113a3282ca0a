// What the host tests and the measurement both need: the host, the packed package and PostgreSQL.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureDependencies } from '../../../scripts/dependencies.mjs';
import { root } from '../../../scripts/paths.mjs';
import { findRedisServer } from '../../../scripts/redis.mjs';
import { startPostgres } from './postgres.mjs';

const hostPackage = join(root, '__test__/digiforce/host');

async function pack(dir) {
  await import('../../../scripts/setup.mjs');
  const env = { ...process.env, DIGIFORCE_QUEUE_SKIP_BUILD: '1' };
  execFileSync('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', dir], {
    cwd: root,
    env,
  });
  return join(dir, fs.readdirSync(dir)[0]);
}

/** Gives the `node_modules`, which each site copies. */
function install(dir, tarball) {
  fs.writeFileSync(join(dir, 'package.json'), '{}');
  const flags = ['--ignore-scripts', '--offline', '--no-audit', '--silent'];
  execFileSync('npm', ['install', '--prefix', dir, ...flags, tarball], { cwd: dir });
  return join(dir, 'node_modules');
}

/** Runs `work` with the variables that site.mjs reads. `HOST_MODULES` and `TARBALL` can be given. */
export async function withHost(work) {
  if (!process.env.HOST_MODULES) ensureDependencies(hostPackage);
  process.env.REDIS_SERVER = await findRedisServer();
  process.env.HOST_MODULES ??= join(hostPackage, 'node_modules');
  const dir = fs.mkdtempSync(join(tmpdir(), 'queue-tarball-'));
  process.on('exit', () => fs.rmSync(dir, { recursive: true }));
  process.env.TARBALL ??= await pack(dir);
  process.env.INSTALLED = install(dir, process.env.TARBALL);
  const postgres = await startPostgres();
  process.env.POSTGRES_PORT = postgres.port;
  try {
    await work();
  } finally {
    await postgres.dispose();
  }
}
