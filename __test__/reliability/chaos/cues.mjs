import { setTimeout as sleep } from 'node:timers/promises';
import { GRACE_MS } from './explain.mjs';

const RETRY_MS = 20;

/** Takes the handlers' cues to the producers, until one of them has lived to act on each. */
export class Cues {
  inFlight = 0;
  producers = [];
  #turn = 0;
  #done = [];

  async pass(cue) {
    this.inFlight += 1;
    while (!(await this.producers[this.#turn++ % this.producers.length]?.ask('act', cue)))
      await sleep(RETRY_MS, undefined, { ref: false });
    this.inFlight -= 1;
    this.#done.push({ cue, at: Date.now() });
  }

  /** A notification or a cancel waits for no replica. Its repeat does nothing unless the failover has lost it. */
  repeatAfter({ startedAt }) {
    for (const { cue, at } of this.#done.splice(0)) if (at >= startedAt - GRACE_MS) void this.pass(cue);
  }
}
