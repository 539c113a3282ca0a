import { now, percentile } from '../harness/numbers.mjs';

const LOOP_INTERVAL_MS = 1;
const MEMORY_INTERVAL_MS = 20;

export const residentMb = () => process.memoryUsage.rss() / 1e6;

/** User and system time of every thread so far. */
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Starts the clock and the meters, and returns the function that reads them. */
export function startMeters() {
  const startCpuMs = cpuMs();
  const startedAt = now();
  let peakMb = residentMb();
  let lastTick = startedAt;
  /** @type {number[]} */
  const loopDelays = [];

  // Not `monitorEventLoopDelay`: it misses a stall before its first tick or after its last.
  const tick = () => {
    const time = now();
    loopDelays.push(Math.max(0, time - lastTick - LOOP_INTERVAL_MS));
    lastTick = time;
  };
  // Not `maxRSS`: on Linux a process inherits its parent's.
  const weigh = () => (peakMb = Math.max(peakMb, residentMb()));
  const timers = [setInterval(tick, LOOP_INTERVAL_MS), setInterval(weigh, MEMORY_INTERVAL_MS)];

  return () => {
    timers.forEach(clearInterval);
    tick();
    weigh();
    return {
      startedAt,
      cpuMs: cpuMs() - startCpuMs,
      peakMb,
      loopP99Ms: percentile(loopDelays, 0.99),
      loopMaxMs: percentile(loopDelays, 1),
    };
  };
}
