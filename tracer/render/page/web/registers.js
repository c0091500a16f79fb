/** The registers pane. */

import { classes, h, hex, pane, put, reveal } from "page/dom.js";

/** @import { Run } from "page/run.js" */

const ORDER = ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"];
const SMALL = 1n << 20n;
const FLAGS = { CF: 0n, PF: 2n, AF: 4n, ZF: 6n, SF: 7n, DF: 10n, OF: 11n };

/** @param {bigint} value */
const flagsIn = (value) =>
  Object.entries(FLAGS)
    .flatMap(([name, bit]) => ((value >> bit) & 1n ? [name] : []))
    .join(" ");

/** The fewest digits that give the same `float`. @param {number} value */
function shortFloat(value) {
  let digits = 1;
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return Number(value.toPrecision(digits));
}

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
    const wide = this.#others(moment).map(({ name, text, changed, title }) =>
      h(
        "div",
        { class: classes("register wide", { changed }), title },
        h("dt", {}, name),
        h("dd", {}, text),
      ),
    );
    put(this.#grid, ...entries, ...wide);
  }

  /** This measures the page, so it is quickest once all else is drawn. */
  revealChange() {
    reveal(this.element, this.#grid.querySelector(".changed"), 0);
  }

  /** The flags, if the trace has them, and the vector registers that the code uses.
   * @param {number} moment */
  #others(moment) {
    const { value, changed } = this.run.register("flags", moment);
    const flags = { name: "flags", text: flagsIn(value) || "none", changed, title: hex(value) };
    const vectors = this.run.arch.vectors.map((name) => this.#vector(name, moment));
    return value ? [flags, ...vectors] : vectors;
  }

  /** It is read as the instruction that last changed it suggests, or else shown as bits.
   * @param {string} name @param {number} moment */
  #vector(name, moment) {
    const { moments, code } = this.run;
    const [low, high] = [name, `${name}_high`].map((half) => this.run.register(half, moment));
    const since = Math.max(low.since, high.since);
    const by = moments.between[since] ? "" : this.run.text(code.intel[moments.ran[since]]);
    const [, lanes, type] = by.match(/^(?!p|movap|movup)\S+([sp])([sd]) /) ?? [];
    const { buffer } = BigUint64Array.of(low.value, high.value);
    const all =
      type === "d" ? new Float64Array(buffer) : [...new Float32Array(buffer)].map(shortFloat);
    const bits = hex((high.value << 64n) | low.value);
    const text = lanes === "p" ? `{${all.join(", ")}}` : lanes ? String(all[0]) : bits;
    return { name, text, changed: low.changed || high.changed, title: `${name} = ${bits}` };
  }

  /** `eax ← 8`, for what an instruction changed. @param {number} moment */
  changes(moment) {
    if (this.run.moments.between[moment]) return "";
    const general = this.names.map((name) => {
      const { value, changed } = this.run.register(name, moment);
      return { name, text: this.#spell(value), changed };
    });
    const changed = [...general, ...this.#others(moment)].filter(({ changed }) => changed);
    // Most arithmetic changes the flags, but they are the point only where nothing else changes.
    const shown = changed.length > 1 ? changed.filter(({ name }) => name !== "flags") : changed;
    return shown.map(({ name, text }) => `${name} ← ${text}`).join(", ");
  }

  /** @param {bigint} value */
  #spell(value) {
    const signed = BigInt.asIntN(8 * this.run.arch.word, value);
    return -SMALL < signed && signed < SMALL ? String(signed) : hex(value);
  }
}
