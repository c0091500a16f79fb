/** Where the reader stands in a run, and the ways to move. */

/** @import { Run } from "page/run.js" */

/** Each unit's bit in `moments.stops`. */
export const UNITS = { instruction: 1, write: 2, line: 4, call: 8 };
/** @typedef {keyof typeof UNITS} Unit */

export class Cursor {
  moment = 0;
  /** @type {Unit} */
  unit = "instruction";
  /** The one thread to step through. @type {number | null} */
  thread = null;
  /** @type {"att" | "intel"} */
  syntax = "att";
  onchange = () => {};

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {Partial<Pick<Cursor, "unit" | "syntax">>} choices */
  choose(choices) {
    Object.assign(this, choices);
    this.onchange();
  }

  /** @param {number} moment */
  go(moment) {
    this.moment = Math.min(Math.max(moment, 0), this.run.length - 1);
    if (this.thread !== null) this.thread = this.run.moments.thread[this.moment];
    this.onchange();
  }

  /** Go to the picked thread's moment that is nearest to this one. @param {number} moment */
  goNear(moment) {
    const found = this.#find(moment, -1, () => true) ?? this.#find(moment, 1, () => true);
    this.go(found ?? moment);
  }

  /** @param {number | null} thread */
  pick(thread) {
    this.thread = thread;
    this.goNear(this.moment);
  }

  /** Returns whether it moved. @param {number} direction 1 or -1 @param {Unit} unit */
  step(direction, unit = this.unit) {
    const from = this.moment;
    const stops = this.run.moments.stops;
    const found = this.#find(from + direction, direction, (m) => (stops[m] & UNITS[unit]) > 0);
    if (found === null) this.goNear(direction > 0 ? this.run.length - 1 : 0);
    else this.go(found);
    return this.moment !== from;
  }

  /** Go to the return from the innermost call, or back to its entry. @param {number} direction */
  stepOut(direction) {
    const { calls, moments } = this.run;
    const call = moments.call[this.moment];
    if (call >= 0) this.go(direction > 0 ? calls.left[call] : calls.entered[call] - 1);
  }

  /** Go to the next moment that is wanted, starting over at the end.
   * @param {(moment: number) => boolean} wanted */
  seek(wanted) {
    this.go(this.#find(this.moment + 1, 1, wanted) ?? this.#find(0, 1, wanted) ?? this.moment);
  }

  /** @param {number} from @param {number} direction @param {(moment: number) => boolean} wanted */
  #find(from, direction, wanted) {
    const threads = this.run.moments.thread;
    for (let moment = from; moment >= 0 && moment < threads.length; moment += direction) {
      if ((this.thread === null || threads[moment] === this.thread) && wanted(moment))
        return moment;
    }
    return null;
  }
}
