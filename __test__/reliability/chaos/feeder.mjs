import { planOf } from './plan.mjs';

const TICK_MS = 10;
/** Each tick hands out this share of what the present round still lacks. */
const SHARE_PER_TICK = 0.02;
const MOST_IN_FLIGHT = 20_000;

/** Hands message numbers to the producers, so that there is load during every fault. */
export class Feeder {
  /** Messages whose publish a producer has confirmed. Those in flight at a kill are made up for. */
  confirmed = 0;
  inFlight = 0;
  target = 0;
  #next = 0;
  #timer;

  constructor(plan, producers) {
    let ticks = 0;
    this.#timer = setInterval(() => {
      const [first, second] = [ticks, ++ticks].map((index) => producers[index % producers.length]);
      void this.#handOut(plan, first, second);
    }, TICK_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  async #handOut(plan, producer, another) {
    if (this.inFlight > MOST_IN_FLIGHT) return;
    // Never none: a fault that lasts longer than its round's messages still meets some.
    const length = Math.max(1, Math.ceil((this.target - this.confirmed - this.inFlight) * SHARE_PER_TICK));
    const numbers = Array.from({ length }, () => this.#next++);
    const twice = numbers.filter((number) => planOf(plan, number).options.dedupe);
    this.inFlight += length;
    const [confirmed] = await Promise.all([producer.ask('publish', numbers), another.ask('publish', twice)]);
    this.inFlight -= length;
    if (confirmed) this.confirmed += length;
  }
}
