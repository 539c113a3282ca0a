/** Judges the child's memory between attempts, so that what one has used is not held against the next. */
export class MemoryLimit {
  readonly #ceiling: number;
  #halfway = Infinity;

  /** `ceiling` is the resident size at which the watch kills, or `Infinity`. */
  constructor(ceiling: number) {
    this.#ceiling = ceiling;
  }

  /** The module has loaded, and what is left is for attempts. */
  markLoaded(): void {
    this.#halfway = (this.#used() + this.#ceiling) / 2;
  }

  /** `spent` leaves the next attempt less than half of what a new child has. */
  state(): 'fine' | 'spent' | 'passed' {
    const used = this.#used();
    if (used > this.#ceiling) return 'passed';
    return used > this.#halfway ? 'spent' : 'fine';
  }

  #used(): number {
    return this.#ceiling === Infinity ? 0 : process.memoryUsage.rss();
  }
}
