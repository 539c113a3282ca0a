// Private Redis servers on loopback, for the demo, the benchmarks and the tests.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { findRedisServer } from './find-redis.mjs';

export { findRedisServer };

const START_TIMEOUT_MS = 60_000;
/** Below the ports that the system hands out by itself, even with the 10,000 of a Cluster's bus added. */
const PORTS = { from: 12_000, to: 22_000 };
const LOG_LINES_KEPT = 20;
// The log tells readiness whatever the server asks of its clients: a password, TLS or a Unix socket.
const READY_LINE = /ready to accept connections|Sentinel ID is/i;

/** @typedef {import('node:child_process').ChildProcess} ChildProcess */

/**
 * @typedef {object} RedisServer
 * @property {string} url
 * @property {number} port
 * @property {string} dir
 * @property {number} pid Of the process that was started last.
 * @property {(signal?: NodeJS.Signals) => Promise<void>} stop Resolves once the process has exited.
 * @property {() => Promise<void>} start Starts a stopped server again, with the same port and folder.
 * @property {() => Promise<void>} dispose Ends the server, and removes its folder unless the caller gave it.
 */

/** @type {Set<ChildProcess>} */
const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/**
 * A loopback port that stays this process's own, also while nothing listens on it. The claim is a UDP socket of the
 * same number, which other callers find taken, and which ends with the process.
 * @returns {Promise<number>}
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(PORTS.from, PORTS.to);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind(port, '127.0.0.1'), 'listening');
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EADDRINUSE') throw error;
    }
  }
}

/**
 * Starts a server that keeps nothing on disk, unless `args` say so: they come last, and win.
 *
 * @param {object} [options]
 * @param {(string | number)[]} [options.args]
 * @param {string} [options.binary]
 * @param {number} [options.port]
 * @param {string} [options.dir]
 * @param {string} [options.configFile] Sentinel needs one.
 * @param {boolean} [options.detached] Keeps the terminal's Ctrl-C from it, so that its clients can finish first.
 * @returns {Promise<RedisServer>}
 */
export async function startRedis(options = {}) {
  const binary = options.binary ?? (await findRedisServer());
  const dir = options.dir ?? mkdtempSync(join(tmpdir(), 'queue-redis-'));
  const removeOwnDir = () => options.dir ?? rmSync(dir, { recursive: true, force: true });

  const port = options.port ?? (await freePort());
  const config = options.configFile ? [options.configFile] : [];
  const defaults = ['--port', port, '--bind', '127.0.0.1', '--dir', dir, '--save', ''];
  const args = [...config, ...defaults, ...(options.args ?? [])].map(String);

  let child = await launch(binary, args, options.detached).catch((error) => {
    removeOwnDir();
    throw error;
  });
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    dir,
    get pid() {
      return /** @type {number} */ (child.pid);
    },
    stop: (signal = 'SIGTERM') => end(child, signal),
    async start() {
      if (!running.has(child)) child = await launch(binary, args, options.detached);
    },
    async dispose() {
      await end(child, 'SIGKILL');
      removeOwnDir();
    },
  };
}

/**
 * @param {string} binary
 * @param {string[]} args
 * @param {boolean} [detached]
 * @returns {Promise<ChildProcess>}
 */
function launch(binary, args, detached) {
  const child = spawn(binary, args, { stdio: ['ignore', 'pipe', 'pipe'], detached });
  running.add(child);
  /** @type {string[]} */
  const log = [];
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        if (log.push(line) > LOG_LINES_KEPT) log.shift();
        if (!READY_LINE.test(line)) return;
        clearTimeout(timer);
        resolve(child);
      });
    }
    child.on('error', (error) => log.push(error.message));
    child.on('close', () => {
      clearTimeout(timer);
      running.delete(child);
      reject(new Error(`${binary} did not start:\n${log.join('\n')}`));
    });
  });
}

/**
 * @param {ChildProcess} child
 * @param {NodeJS.Signals} signal
 */
async function end(child, signal) {
  if (!running.has(child)) return;
  const closed = once(child, 'close');
  child.kill(signal);
  await closed;
}
