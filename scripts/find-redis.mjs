import fs from 'node:fs';
import { join } from 'node:path';
import { fetchPackage, onPath } from './fetch-packages.mjs';

const INSTALL_HELP = `Install Redis 5.0 or later, or Valkey, so that its server is on PATH:
  Debian, Ubuntu  sudo apt-get update && sudo apt-get install redis-server
  Fedora, RHEL    sudo dnf install valkey
  Alpine          sudo apk add redis
  macOS           brew install redis
  Windows         work in WSL
or set REDIS_SERVER to the program's path.`;

const APT_LAUNCHER = `#!/bin/sh
tree="$(dirname "$0")/../tree"
for libraries in "$tree"/usr/lib/*-linux-* "$tree"/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$libraries\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$tree/usr/bin/redis-server" "$@"
`;

/** @param {string} dir */
function addLauncher(dir) {
  // Debian ships one program, which takes its role from the name that it is called by.
  fs.symlinkSync('redis-check-rdb', join(dir, 'tree/usr/bin/redis-server'));
  fs.mkdirSync(join(dir, 'bin'));
  fs.writeFileSync(join(dir, 'bin/redis-server'), APT_LAUNCHER, { mode: 0o755 });
}

/** @returns {Promise<string>} `REDIS_SERVER`, else a server on PATH, else one fetched into `.cache/`. */
export async function findRedisServer() {
  const installed = process.env.REDIS_SERVER || onPath('redis-server') || onPath('valkey-server');
  if (installed) return installed;
  const packages = { apt: 'redis-tools', afterApt: addLauncher, conda: 'redis-server' };
  return join(fetchPackage('redis', packages, INSTALL_HELP), 'bin/redis-server');
}
