/** The disassembly pane. */

import { choosable, classes, h, pane } from "page/dom.js";
import { Rows } from "page/rows.js";
import { NONE, rowsOf } from "page/run.js";

/** @import { Run } from "page/run.js" */

export class CodePane {
  #name = h("span", "detail");
  #rows = new Rows();

  /** @param {Run} run @param {(instruction: number) => void} onpick @param {Node | null} control */
  constructor(run, onpick, control) {
    this.run = run;
    this.onpick = onpick;
    this.element = pane("code", ["Disassembly", this.#name, control], this.#rows.element);
  }

  /** @param {number} moment @param {"att" | "intel"} syntax */
  show(moment, syntax) {
    const { run } = this;
    const { code } = run;
    const [ran, next] = [run.moments.ran[moment], run.moments.next[moment]];
    const anchor = run.anchor(moment);
    if (anchor === NONE) return;
    const [first, end] = rowsOf(code.function, code.function[anchor]);
    this.#name.textContent = run.text(code.name[anchor]);
    const draw = (/** @type {number} */ at) => {
      const [, mnemonic, operands] = run.text(code[syntax][at]).split(/^(\S+) ?/);
      const sameLine = code.line[at] === code.line[anchor] && code.file[at] === code.file[anchor];
      const marks = {
        ran: at === ran,
        next: at === next,
        near: sameLine && code.line[at] && ran !== NONE,
      };
      return h(
        "div",
        { class: classes("row", marks), ...choosable(at, () => this.onpick(at), at === anchor) },
        h("span", "number", run.text(code.offset[at])),
        h("code", {}, h("b", {}, mnemonic.padEnd(6)), ` ${operands}`),
      );
    };
    this.#rows.show(end - first, (index) => draw(first + index), anchor - first);
  }
}
