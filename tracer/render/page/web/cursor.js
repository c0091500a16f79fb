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
  /** What the reader should know of the last move. */
  remark = "";
  /** @type {(isJump: boolean) => void} */
  onchange = () => {};

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
  }

  /** @param {Partial<Pick<Cursor, "unit" | "syntax">>} choices */
  choose(choices) {
    Object.assign(this, choices);
    this.onchange(false);
  }

  /** Back undoes a jump. @param {number} moment */
  go(moment, isJump = true) {
    this.moment = Math.min(Math.max(moment, 0), this.run.length - 1);
    const thread = this.run.moments.thread[this.moment];
    const leaves = this.thread !== null && this.thread !== thread;
    this.remark = leaves ? `This leaves thread ${this.thread}, and follows thread ${thread}.` : "";
    if (leaves) this.thread = thread;
    this.onchange(isJump);
  }

  /** Go to the picked thread's moment that is nearest to this one. @param {number} moment */
  goNear(moment, isJump = true) {
    const from = Math.min(Math.max(moment, 0), this.run.length - 1);
    const found = this.#find(from, -1, () => true) ?? this.#find(from, 1, () => true);
    this.go(found ?? moment, isJump);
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
    if (found === null) this.goNear(direction > 0 ? this.run.length - 1 : 0, false);
    else this.go(found, false);
    return this.moment !== from;
  }

  /** Go to the return from the innermost call, or back to its entry. @param {number} direction */
  stepOut(direction) {
    const { calls, moments } = this.run;
    const call = moments.call[this.moment];
    if (call >= 0) this.goNear(direction > 0 ? calls.left[call] : calls.entered[call] - 1);
  }

  /** Go to the next time that an instruction runs. @param {number} instruction */
  seekInstruction(instruction) {
    const { ran } = this.run.moments;
    const found = this.#next((moment) => ran[moment] === instruction);
    this.#arrive(found, "That instruction");
  }

  /** Go to the end of a line's next run; or to its start, if it ends in a library.
   * @param {number} file @param {number} line */
  seekLine(file, line) {
    const { code, moments } = this.run;
    const { ran, next, stops, between } = moments;
    const isOn = (/** @type {number} */ m) =>
      code.line[ran[m]] === line && code.file[ran[m]] === file;
    const target = (/** @type {number} */ stop) => {
      let m = stop;
      // After `longjmp`, the library comes back to another instruction than the next.
      const isGone = next[stop] < 0 || (between[stop] && next[stop] !== ran[stop] + 1);
      if (isGone) while (m && isOn(m - 1) && !(stops[m - 1] & UNITS.line)) m--;
      return m;
    };
    const isStop = (/** @type {number} */ m) => isOn(m) && (stops[m] & UNITS.line) > 0;
    const stop = this.#next((m) => isStop(m) && target(m) !== this.moment) ?? this.#next(isStop);
    this.#arrive(stop === null ? this.#next(isOn) : target(stop), `Line ${line}`);
  }

  /** @param {number | null} moment @param {string} what */
  #arrive(moment, what) {
    if (moment !== null) return this.go(moment);
    const where = this.thread === null ? "on this page" : `in thread ${this.thread}`;
    this.remark = `${what} does not run ${where}.`;
    this.onchange(false);
  }

  /** Starts over at the end. @param {(moment: number) => boolean} wanted */
  #next(wanted) {
    return this.#find(this.moment + 1, 1, wanted) ?? this.#find(0, 1, wanted);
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
