import { fork } from 'node:child_process';
import { once } from 'node:events';

/** The demo's worker processes. */
export class Workers {
  /** @type {Set<import('node:child_process').ChildProcess>} */
  #running = new Set();
  #started = 0;
  #channels;
  #onDeath;

  /**
   * @param {import('./producer.mjs').Channels} channels
   * @param {(name: string, cause: string) => void} onDeath Called when a worker ends without being asked to.
   */
  constructor(channels, onDeath) {
    this.#channels = channels;
    this.#onDeath = onDeath;
  }

  /** @param {AbortSignal} signal */
  async start(signal) {
    const name = `worker-${++this.#started}`;
    const args = [name, this.#channels.jobs, this.#channels.results];
    // Detached, so that Ctrl-C reaches only the producer, which then stops everything in order.
    const child = fork(new URL('worker.mjs', import.meta.url), args, { detached: true, execArgv: [] });
    this.#running.add(child);
    child.once('exit', (code, killedBy) => {
      if (this.#running.delete(child)) this.#onDeath(name, killedBy ?? `exit code ${code}`);
    });
    await once(child, 'message', { signal });
  }

  /** @returns {Promise<boolean>} Whether all of them closed their queue and exited by themselves. */
  async stop() {
    const children = [...this.#running];
    this.#running.clear();
    const exits = children.map((child) => once(child, 'exit'));
    for (const child of children) if (child.connected) child.disconnect();
    return (await Promise.all(exits)).every(([code]) => code === 0);
  }
}
