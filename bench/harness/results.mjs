import { median } from './numbers.mjs';

/** @import { Sample } from '../types.js' */

/** The samples of one suite. A figure that was not measured is NaN. */
export class Results {
  /** @type {{ caseName: string, contender: string, sample: Sample }[]} */
  #trials = [];

  /**
   * @param {string} caseName
   * @param {string} contender
   * @param {Sample} sample
   */
  add(caseName, contender, sample) {
    this.#trials.push({ caseName, contender, sample });
  }

  /**
   * The contenders that ran a case, in the order of the first round.
   *
   * @param {string} caseName
   */
  contenders(caseName) {
    return [...new Set(this.#trials.filter((t) => t.caseName === caseName).map((t) => t.contender))];
  }

  /**
   * @param {string} caseName
   * @param {string} contender
   */
  of(caseName, contender) {
    const trials = this.#trials.filter((t) => t.caseName === caseName && t.contender === contender);
    /** @param {string} figure */
    const values = (figure) => (trials.length ? trials.map(({ sample }) => sample[figure] ?? NaN) : [NaN]);
    return {
      /** @param {string} figure */
      median: (figure) => median(values(figure)),
      /** @param {string} figure */
      min: (figure) => Math.min(...values(figure)),
      /** @param {string} figure */
      max: (figure) => Math.max(...values(figure)),
    };
  }
}

/** @typedef {ReturnType<Results['of']>} Figures */
