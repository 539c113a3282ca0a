/** For each of its milliseconds, a tick hands out this share of what the present round still lacks. */
const SHARE_PER_MS = 0.002;
const MOST_IN_FLIGHT = 20_000;

/** Hands message numbers to the producers, so that there is load during every fault. */
export class Feeder {
  /** Messages whose publish a producer has confirmed. Those in flight at a kill are made up for. */
  confirmed = 0;
  inFlight = 0;
  target = 0;
  isHeld = false;
  #next = 0;
  #timer;
  #load;

  /** `total` is how many the run wants, `command` publishes them, and `isSentTwice` picks those for two producers. */
  constructor(producers, load) {
    this.#load = load;
    this.total = load.total;
    let ticks = 0;
    this.#timer = setInterval(() => {
      const [first, second] = [ticks, ++ticks].map((index) => producers[index % producers.length]);
      void this.#handOut(first, second);
    }, load.tickMs);
  }

  stop() {
    clearInterval(this.#timer);
  }

  async #handOut(producer, another) {
    const { command, tickMs, isSentTwice = () => false } = this.#load;
    if (this.isHeld || this.inFlight > MOST_IN_FLIGHT) return;
    // Never none: a fault that lasts longer than its round's messages still meets some.
    const length = Math.max(
      1,
      Math.ceil((this.target - this.confirmed - this.inFlight) * SHARE_PER_MS * tickMs),
    );
    const numbers = Array.from({ length }, () => this.#next++);
    const twice = numbers.filter(isSentTwice);
    this.inFlight += length;
    const [confirmed] = await Promise.all([producer.ask(command, numbers), another.ask(command, twice)]);
    this.inFlight -= length;
    if (confirmed) this.confirmed += length;
  }
}
