// Finds a Redis server program, or fetches one into .cache/ without root.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { cache } from './paths.mjs';

const SERVER_FILE = 'bin/redis-server';
const fetchedDir = join(cache, 'redis');
const fetchedServer = join(fetchedDir, SERVER_FILE);

const INSTALL_HELP = `Install Redis 5.0 or later, or Valkey, so that redis-server is on PATH:
  Debian, Ubuntu  sudo apt-get update && sudo apt-get install redis-server
  Fedora, RHEL    sudo dnf install valkey
  Alpine          sudo apk add redis
  macOS           brew install redis
  Windows         work in WSL
or set REDIS_SERVER to the program's path.`;

/**
 * Package managers that can fill a folder without root.
 * @type {Record<string, (program: string, dir: string) => void>}
 */
const FETCHERS = {
  'apt-get': fetchWithApt,
  micromamba: fetchWithConda,
  mamba: fetchWithConda,
  conda: fetchWithConda,
};

/** @returns {Promise<string>} `REDIS_SERVER`, else a server on PATH, else one fetched into `.cache/`. */
export async function findRedisServer() {
  const installed = process.env.REDIS_SERVER || onPath('redis-server') || onPath('valkey-server');
  if (installed) return installed;
  if (fs.existsSync(fetchedServer)) return fetchedServer;

  const failures = [];
  for (const [manager, fetchWith] of Object.entries(FETCHERS)) {
    if (!onPath(manager)) continue;
    console.error(`No redis-server on PATH: fetching one into .cache/redis with ${manager}`);
    // Filled aside, so that an interrupted or simultaneous fetch leaves no half of a server in place.
    fs.mkdirSync(cache, { recursive: true });
    const scratch = fs.mkdtempSync(join(cache, 'fetching-'));
    const dir = join(scratch, 'redis');
    try {
      fetchWith(manager, dir);
      execFileSync(join(dir, SERVER_FILE), ['--version'], { stdio: 'pipe' });
      fs.renameSync(dir, fetchedDir);
    } catch (error) {
      failures.push(`${manager} could not fetch one: ${/** @type {Error} */ (error).message.trim()}`);
    }
    fs.rmSync(scratch, { recursive: true });
    if (fs.existsSync(fetchedServer)) return fetchedServer;
  }
  throw new Error(['No Redis server was found.', ...failures, INSTALL_HELP].join('\n'));
}

/** @param {string} program */
export function onPath(program) {
  const file = process.platform === 'win32' ? `${program}.exe` : program;
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, file)).find((path) => fs.existsSync(path));
}

/**
 * @param {string} conda
 * @param {string} dir
 */
function fetchWithConda(conda, dir) {
  const args = ['create', '--yes', '--prefix', dir, '--override-channels', '-c', 'conda-forge'];
  execFileSync(conda, [...args, 'redis-server'], { stdio: 'pipe' });
}

/**
 * @param {string} aptGet
 * @param {string} dir
 */
function fetchWithApt(aptGet, dir) {
  const downloads = join(dir, 'apt');
  const tree = join(dir, 'tree');
  for (const folder of ['lists/partial', 'archives/partial']) {
    fs.mkdirSync(join(downloads, folder), { recursive: true });
  }
  // Package lists of its own, since only root may refresh the system's.
  const settings = [`Dir::State::Lists=${downloads}/lists`, `Dir::Cache=${downloads}`, 'Debug::NoLocking=1'];
  /** @param {string[]} args */
  const apt = (...args) =>
    execFileSync(aptGet, [...settings.flatMap((setting) => ['-o', setting]), ...args], { stdio: 'pipe' });
  apt('update');
  apt('install', '--download-only', '--reinstall', '--no-install-recommends', '--yes', 'redis-tools');

  const archives = join(downloads, 'archives');
  for (const name of fs.readdirSync(archives).filter((file) => file.endsWith('.deb'))) {
    execFileSync('dpkg', ['--extract', join(archives, name), tree], { stdio: 'pipe' });
  }
  fs.rmSync(downloads, { recursive: true });

  // Debian ships one program, which takes its role from the name that it is called by.
  fs.symlinkSync('redis-check-rdb', join(tree, 'usr/bin/redis-server'));
  const launcher = `#!/bin/sh
tree="$(dirname "$0")/../tree"
for libraries in "$tree"/usr/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$libraries\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$tree/usr/bin/redis-server" "$@"
`;
  fs.mkdirSync(join(dir, 'bin'));
  fs.writeFileSync(join(dir, SERVER_FILE), launcher, { mode: 0o755 });
}
