/** The registers pane. */

import { classes, h, hex, pane, put } from "page/dom.js";

/** @import { Run } from "page/run.js" */

const ORDER = ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"];
const SMALL = 1n << 20n;

export class RegistersPane {
  #grid = h("dl");
  element = pane("registers", ["Registers"], this.#grid);

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.#grid.classList.toggle("narrow", run.arch.word === 4);
    const rank = (/** @type {string} */ name) => ORDER.indexOf(name.slice(1)) >>> 0;
    this.names = run.arch.registers.toSorted((a, b) => rank(a) - rank(b));
  }

  /** @param {number} moment */
  show(moment) {
    const { word, sp, fp } = this.run.arch;
    const entries = this.names.map((name) => {
      const { value, changed } = this.run.register(name, moment);
      const signed = BigInt.asIntN(8 * word, value);
      return h(
        "div",
        {
          class: classes("register", { changed, sp: name === sp, fp: name === fp }),
          title: `${name} = ${hex(value, 2 * word)} = ${signed}`,
        },
        h("dt", {}, name),
        h("dd", {}, this.#spell(value)),
      );
    });
    put(this.#grid, ...entries);
  }

  /** `eax ← 8`, for what an instruction changed. @param {number} moment */
  changes(moment) {
    if (this.run.moments.between[moment]) return "";
    return this.names
      .map((name) => ({ name, ...this.run.register(name, moment) }))
      .filter(({ changed }) => changed)
      .map(({ name, value }) => `${name} ← ${this.#spell(value)}`)
      .join(", ");
  }

  /** @param {bigint} value */
  #spell(value) {
    const signed = BigInt.asIntN(8 * this.run.arch.word, value);
    return -SMALL < signed && signed < SMALL ? String(signed) : hex(value);
  }
}
