/** The selected part of an array, a struct, a global or a block: every write to it. */

import { counted, grouped, h, hex, put } from "page/dom.js";
import { NONE, search } from "page/run.js";

/** @import { Cursor } from "page/cursor.js" */
/** @import { Parts } from "page/parts.js" */

/** So many writes are listed on either side of the present. */
const NEAR = 100;

export class PartInspector {
  element = h("aside", { class: "inspector", "aria-label": "Selected part", hidden: true });

  /** @param {Cursor} cursor @param {Parts} parts */
  constructor(cursor, parts) {
    this.cursor = cursor;
    this.parts = parts;
  }

  show() {
    const { memory, selected } = this.parts;
    this.element.hidden = !selected;
    if (!selected) return;
    const rows = memory.writes(selected);
    const step = memory.run.moments.step[this.cursor.moment];
    const past = search(0, rows.length, (i) => memory.parts.step[rows[i]] > step);
    const [first, end] = [Math.max(past - NEAR, 0), Math.min(past + NEAR, rows.length)];
    const more = (/** @type {number} */ count, /** @type {string} */ when) =>
      count > 0 && h("p", "empty", `… and ${counted(count, `${when} write`)}`);
    const address = memory.objects.address[selected.object] + selected.offset;
    const size = counted(memory.forms.size[selected.form], "byte");
    const listed = rows.slice(first, end).map((row) => this.#write(row, row === rows[past - 1]));
    const onclick = () => this.parts.select(null);
    put(
      this.element,
      h(
        "h2",
        {},
        h("code", {}, memory.name(selected.object) + memory.path(selected)),
        h("span", "detail", `${size} at ${hex(address)}`),
        h("button", { onclick, "aria-label": "Close" }, "✕"),
      ),
      h(
        "div",
        "scroll",
        more(rows.length - end, "later"),
        ...listed.reverse(),
        more(first, "earlier"),
      ),
      rows.length === 0 && h("p", "empty", "No write to it alone is recorded."),
    );
  }

  /** @param {number} row @param {boolean} isCurrent */
  #write(row, isCurrent) {
    const { run, syntax } = this.cursor;
    const { step, text } = this.parts.memory.parts;
    const moment = Math.min(
      search(0, run.length, (i) => run.moments.step[i] >= step[row]),
      run.length - 1,
    );
    const isShown = step[row] > run.moments.step[0];
    const ran = isShown ? run.moments.ran[moment] : NONE;
    const attributes = { class: "write", disabled: !isShown, "aria-current": isCurrent && "step" };
    return h(
      "button",
      { ...attributes, onclick: () => this.cursor.go(moment) },
      h("span", "when", isShown ? `step ${grouped(run.moments.step[moment])}` : "earlier"),
      h("span", {}, run.location(ran)),
      h("code", "instruction", ran !== NONE && run.text(run.code[syntax][ran])),
      h("code", "value", run.text(text[row])),
    );
  }
}
