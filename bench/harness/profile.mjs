import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROFILES } from './paths.mjs';

/** @import { Server } from './server.mjs' */
/** @import { Trial, Worker } from './trial.mjs' */

const PERF_ATTACH_MS = 500;

/** Node's flags for naming JavaScript functions to perf. V8 then writes a log, by default to the current folder. */
export function perfFlags() {
  mkdirSync(PROFILES, { recursive: true });
  return ['--perf-basic-prof', '--no-logfile-per-isolate', `--logfile=${join(PROFILES, 'v8.log')}`];
}

/**
 * Runs `work` under the profilers that the flags ask for, so that they see neither set-up nor warm-up.
 *
 * @template T
 * @param {{ trial: Trial, server?: Server, worker: Worker }} subject DBOS has no Redis.
 * @param {() => Promise<T>} work
 */
export async function profiled({ trial, server, worker }, work) {
  const { perf, cpuProf, commands } = trial.options;
  /** @param {string} extension */
  const fileFor = (extension) => {
    mkdirSync(PROFILES, { recursive: true });
    const file = join(PROFILES, `${trial.name}.${extension}`);
    console.error(`profile: ${file}`);
    return file;
  };

  const stopPerf = perf ? await startPerf(worker, server, fileFor('perf')) : undefined;
  if (cpuProf) await worker.call('startProfiler');
  if (commands) await server?.resetStatistics();
  const result = await work();
  await stopPerf?.();
  if (cpuProf) writeFileSync(fileFor('cpuprofile'), await worker.call('stopProfiler'));
  if (commands && server) console.error((await server.info('commandstats')).join(''));
  return result;
}

/**
 * @param {Worker} worker
 * @param {Server | undefined} server
 * @param {string} file
 */
async function startPerf(worker, server, file) {
  const servers = ((await server?.info('server')) ?? []).map((text) => /process_id:(\d+)/.exec(text)?.[1]);
  const pids = [worker.pid, ...servers].join();
  const perf = spawn('perf', ['record', '--quiet', '-g', '-o', file, '-p', pids], { stdio: 'inherit' });
  const exited = once(perf, 'exit');
  await Promise.race([sleep(PERF_ATTACH_MS), exited]);
  if (perf.exitCode !== null) throw new Error(`perf ended with ${perf.exitCode}`);
  return async () => {
    perf.kill('SIGINT');
    await exited;
  };
}
