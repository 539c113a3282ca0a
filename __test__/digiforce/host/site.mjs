// An installation of the host: a folder, a database and a Redis server of its own.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../../scripts/redis.mjs';
import { HostProcess } from './host-process.mjs';

export const PLUGIN = 'digiforce-plugin-queue-adapter-redis';
export const PROBE_CHANNEL = 'main.probe';
export const { HOST_MODULES, TARBALL, INSTALLED, POSTGRES_PORT } = process.env;
assert.ok(POSTGRES_PORT, 'run these tests with `npm run test:host`');

export const requireFromHost = createRequire(join(HOST_MODULES, 'index.js'));

export async function createDatabase() {
  const name = `site_${randomUUID().slice(0, 8)}`;
  const { Client } = requireFromHost('pg');
  const client = new Client({
    host: '127.0.0.1',
    port: POSTGRES_PORT,
    user: 'postgres',
    database: 'postgres',
  });
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return name;
}

function settings(dir, database, redisUrl) {
  const modules = join(dir, 'node_modules');
  return {
    PATH: process.env.PATH,
    HOME: dir,
    HOST_MODULES,
    NODE_MODULES_PATH: modules,
    NODE_PATH: `${modules}:${HOST_MODULES}`,
    DB_DIALECT: 'postgres',
    DB_HOST: '127.0.0.1',
    DB_PORT: POSTGRES_PORT,
    DB_USER: 'postgres',
    DB_DATABASE: database,
    APP_HOST: '127.0.0.1',
    APP_KEY: randomUUID(),
    APP_PUBLIC_PATH: '/',
    API_BASE_PATH: '/api/',
    CDN_BASE_URL: '',
    APP_SERVER_BASE_URL: '',
    PLUGIN_STATICS_PATH: '/static/plugins/',
    PLUGIN_STORAGE_PATH: join(dir, 'storage', 'plugins'),
    LOGGER_TRANSPORT: 'console',
    LOGGER_FORMAT: 'json',
    QUEUE_ADAPTER: 'redis',
    QUEUE_ADAPTER_REDIS_URL: redisUrl,
  };
}

/** Gives `dir` what `npm install` has made of the tarball. */
export function npmInstall(dir) {
  fs.writeFileSync(join(dir, 'package.json'), '{}');
  fs.cpSync(INSTALLED, join(dir, 'node_modules'), { recursive: true, verbatimSymlinks: true });
}

/** With `npm`, the tarball is installed by npm; without, it is left to `pm add`. `env` is for every process. */
export async function createSite(redisUrl, { npm = true, env: siteEnv } = {}) {
  const dir = fs.mkdtempSync(join(tmpdir(), 'queue-site-'));
  if (npm) npmInstall(dir);
  for (const folder of ['node_modules', 'storage']) fs.mkdirSync(join(dir, folder), { recursive: true });
  fs.symlinkSync(join(HOST_MODULES, '@nocobase'), join(dir, 'node_modules', '@nocobase'));
  const common = { ...settings(dir, await createDatabase(), redisUrl), ...siteEnv };
  const processes = [];
  let spawned = 0;

  async function spawn(args, env) {
    const APP_PORT = await freePort();
    // The host would draw one of 32 at random, so that two processes of a test shared it now and then.
    const INSTANCE_ID = 1 + (spawned++ % 31);
    const own = { APP_PORT, INSTANCE_ID, SOCKET_PATH: join(dir, `${APP_PORT}.sock`) };
    const host = new HostProcess(args, { cwd: dir, env: { ...common, ...own, ...env } });
    processes.push(host);
    return host;
  }

  async function launch(args, env) {
    const host = await spawn(args, env);
    assert.equal(await host.outcome(), undefined);
    return host;
  }

  return {
    dir,
    backlogFile: join(dir, 'storage', 'apps', 'main', 'event-queue.json'),
    spawn,
    start: (env) => launch(['start'], env),
    /** Installs the database and starts, in one process. */
    quickstart: (env) => launch(['start', '--quickstart'], env),
    /** Runs a command in a process of its own, which must succeed and exit by itself. */
    async command(args, env) {
      const host = await launch(args, env);
      assert.deepEqual(await host.waitForExit(), { code: 0, signal: null });
    },
    /** `pm add` leaves a mark that makes the next start an upgrade. */
    skipUpgrade: () => fs.rmSync(join(dir, 'storage', '.upgrading')),
    async dispose() {
      await Promise.all(processes.map((host) => host.kill()));
      fs.rmSync(dir, { recursive: true });
    },
  };
}
