// A private PostgreSQL server on loopback.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fetchPackage, onPath } from '../../../scripts/fetch-packages.mjs';
import { freePort } from '../../../scripts/redis.mjs';
import { until } from '../../support/wait.mjs';

// PostgreSQL refuses to run as root.
const NOBODY = 65534;
const owner = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

/** Debian keeps the server's programs off PATH, in a folder for each version. */
function debianPrograms(prefix) {
  const versions = join(prefix, 'usr/lib/postgresql');
  if (!fs.existsSync(versions)) return undefined;
  const folders = fs.readdirSync(versions).map((version) => join(versions, version, 'bin'));
  const programs = folders.findLast((folder) => fs.existsSync(join(folder, 'initdb')));
  const libraries = fs.readdirSync(join(prefix, 'usr/lib')).filter((name) => name.includes('-linux-'));
  return (
    programs && { programs, libraries: libraries.map((name) => join(prefix, 'usr/lib', name)).join(':') }
  );
}

function installedPrograms() {
  const initdb = onPath('initdb');
  return initdb ? { programs: dirname(fs.realpathSync(initdb)) } : debianPrograms('/');
}

/** They are copied into `dir`, because the server's user may be unable to enter the checkout. */
function fetchPrograms(dir) {
  const packages = { apt: 'postgresql', conda: 'postgresql' };
  const fetched = fetchPackage('postgres', packages, 'Install PostgreSQL, so that initdb is on PATH.');
  const copy = join(dir, 'programs');
  fs.cpSync(fetched, copy, { recursive: true, verbatimSymlinks: true });
  return debianPrograms(join(copy, 'tree')) ?? { programs: join(copy, 'bin') };
}

export async function startPostgres() {
  const dir = fs.mkdtempSync(join(tmpdir(), 'queue-postgres-'));
  if (owner.uid) fs.chownSync(dir, owner.uid, owner.gid);
  const { programs, libraries } = installedPrograms() ?? fetchPrograms(dir);
  const data = join(dir, 'data');
  const options = { ...owner, cwd: dir, env: { LC_ALL: 'C', LD_LIBRARY_PATH: libraries } };
  const layout = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'];
  execFileSync(join(programs, 'initdb'), layout, options);

  const port = String(await freePort());
  const listening = ['-h', '127.0.0.1', '-p', port];
  const server = spawn(join(programs, 'postgres'), ['-D', data, '-k', dir, '-F', ...listening], {
    ...options,
    stdio: 'ignore',
  });
  const exited = once(server, 'exit');
  process.on('exit', () => server.kill('SIGQUIT'));
  const isReady = () => spawnSync(join(programs, 'pg_isready'), listening, options).status === 0;
  await until(isReady, 'PostgreSQL to start', { interval: 100 });

  return {
    port,
    async dispose() {
      server.kill('SIGQUIT');
      await exited;
      fs.rmSync(dir, { recursive: true });
    },
  };
}
