/** The selected slot: its bytes, and who wrote them. */

import { choosable, classes, counted, grouped, h, hex, put } from "page/dom.js";
import { Rows } from "page/rows.js";
import { NONE, search } from "page/run.js";

/** @import { Cursor } from "page/cursor.js" */
/** @import { Cell } from "page/types" */

const SPARE_ROWS = 60;

/** `0x1f8` gives f8, 01 and six times 00. @param {string} word */
const bytesOf = (word) => word.slice(2).padStart(16, "0").match(/../g)?.reverse() ?? [];

export class Inspector {
  #title = h("span", "title");
  #bytes = h("div");
  #rows = new Rows(SPARE_ROWS);
  /** @type {Cell | null} */
  #selected = null;
  /** @type {number[]} */
  #writes = [];

  /** @param {Cursor} cursor @param {() => void} close */
  constructor(cursor, close) {
    this.cursor = cursor;
    this.element = h(
      "aside",
      { class: "inspector", "aria-label": "Selected slot" },
      h("h2", {}, this.#title, h("button", { onclick: close, "aria-label": "Close" }, "✕")),
      this.#bytes,
      this.#rows.element,
    );
  }

  /** @param {Cell | null} selected */
  show(selected) {
    this.element.hidden = !selected;
    if (!selected) return;
    const { run, moment } = this.cursor;
    if (selected !== this.#selected) this.#writes = run.writes(selected);
    this.#selected = selected;
    const [writes, cell] = [this.#writes, this.#holder(selected)];
    const { label, size, address } = cell?.call === selected.call ? cell : selected;
    const skipped = address - (cell?.address ?? 0);
    const bytes = (cell?.words.split(" ") ?? []).flatMap(bytesOf).slice(skipped, skipped + size);
    const detail = `${counted(size, "byte")} at ${hex(address)}, ${counted(writes.length, "write")}`;
    put(this.#title, h("code", {}, label), " ", h("span", "detail", detail));
    put(
      this.#bytes,
      cell
        ? h("code", "bytes", bytes.join(" "), bytes.length < size && " …")
        : h("p", "empty", "This slot does not exist at this step."),
      cell && cell.call !== selected.call && h("p", "empty", `Until the call: ${cell.label}.`),
      writes.length === 0 && h("p", "empty", "Nothing writes here."),
    );
    const latest = search(0, writes.length, (i) => run.version(writes[i]).written <= moment);
    this.#rows.show(writes.length, (i) => this.#write(i, i - latest), latest);
  }

  /** The row that has the slot's bytes. Before a call, those of its arguments are its caller's.
   * @param {Cell} selected */
  #holder({ call, address }) {
    const { run, moment } = this.cursor;
    if (call === NONE || run.calls.entered[call] <= moment) {
      return call === NONE || moment < run.calls.left[call]
        ? run.cell(call, address, moment)
        : null;
    }
    const caller = run.calls.parent[call];
    if (caller === NONE || address < run.calls.cfa[call]) return null;
    const holds = (/** @type {Cell} */ row) =>
      row.address <= address && address < row.address + row.size;
    return run.cells(caller, moment).find(holds) ?? null;
  }

  /** @param {number} index @param {number} age 0 for the latest so far, and less for later ones */
  #write(index, age) {
    const { run, syntax } = this.cursor;
    const { written, writer, value, stale, size } = run.version(this.#writes[index]);
    const ran = written === NONE ? NONE : run.moments.ran[written];
    const instruction = ran !== NONE && run.text(run.code[syntax][ran]);
    // Of a large object, the part that changed says more than its beginning.
    const effect = size > 16 && written !== NONE && run.effect(written);
    const when = written === NONE ? "earlier" : `step ${grouped(run.moments.step[written])}`;
    return h(
      "div",
      {
        class: classes("row write", { latest: age === 0, future: age < 0 }),
        ...choosable(index, () => written === NONE || this.cursor.go(written), age === 0),
      },
      h("span", "when", when),
      h("span", {}, stale ? "left by " : "by ", h("b", {}, writer), ` ${run.location(ran)}`),
      h("code", "instruction", instruction),
      h("code", "value", effect || value),
    );
  }
}
