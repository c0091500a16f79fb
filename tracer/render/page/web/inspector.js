/** The selected slot: its bytes, and who wrote them. */

import { counted, grouped, h, hex, put } from "page/dom.js";
import { NONE } from "page/run.js";

/** @import { Cursor } from "page/cursor.js" */
/** @import { Cell } from "page/types" */

const MOST_WRITES = 30;

/** `0x1f8` gives f8, 01 and six times 00. @param {string} word */
const bytesOf = (word) => word.slice(2).padStart(16, "0").match(/../g)?.reverse() ?? [];

export class Inspector {
  element = h("aside", { class: "inspector", "aria-label": "Selected slot" });

  /** @param {Cursor} cursor @param {() => void} close */
  constructor(cursor, close) {
    this.cursor = cursor;
    this.close = close;
  }

  /** @param {Cell | null} selected */
  show(selected) {
    this.element.hidden = !selected;
    if (!selected) return;
    const { run, moment } = this.cursor;
    const { call, address } = selected;
    const open =
      call === NONE || (run.calls.entered[call] <= moment && moment < run.calls.left[call]);
    const cell = open ? run.cell(call, address, moment) : null;
    const { label, size } = cell ?? selected;
    const bytes = (cell?.words.split(" ") ?? []).flatMap(bytesOf).slice(0, size);
    const writes = run.history(selected, moment, MOST_WRITES).filter(({ writer }) => writer);
    put(
      this.element,
      h(
        "h2",
        {},
        h("code", {}, label),
        h("span", "detail", `${counted(size, "byte")} at ${hex(address)}`),
        h("button", { onclick: this.close, "aria-label": "Close" }, "✕"),
      ),
      cell
        ? h("code", "bytes", bytes.join(" "), bytes.length < size && " …")
        : h("p", "empty", "This slot does not exist at this step."),
      h("div", "scroll", ...writes.map((write) => this.#write(write))),
      writes.length === 0 && h("p", "empty", "Nothing has written here."),
    );
  }

  /** @param {Cell} write */
  #write({ written, writer, value, stale, size }) {
    const { run, syntax } = this.cursor;
    const ran = written === NONE ? NONE : run.moments.ran[written];
    const instruction = ran !== NONE && run.text(run.code[syntax][ran]);
    // Of a large object, the part that changed says more than its beginning.
    const effect = size > 16 && written !== NONE && run.effect(written);
    const when = written === NONE ? "earlier" : `step ${grouped(run.moments.step[written])}`;
    return h(
      "button",
      { class: "write", disabled: written === NONE, onclick: () => this.cursor.go(written) },
      h("span", "when", when),
      h("span", {}, stale ? "left by " : "by ", h("b", {}, writer), ` ${run.location(ran)}`),
      h("code", "instruction", instruction),
      h("code", "value", effect || value),
    );
  }
}
