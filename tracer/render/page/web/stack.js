/** The stack: a box for each frame and a row for each slot, high addresses on top. */

import { drawArrows } from "page/arrows.js";
import { choosable, classes, counted, grouped, h, hex, put, reveal, svg } from "page/dom.js";
import { NONE } from "page/run.js";

/** @import { Parts } from "page/parts.js" */
/** @import { Run } from "page/run.js" */
/** @import { Cell } from "page/types" */
/** @typedef {{low: number, high: number, element: HTMLElement, cell?: Cell}} Placed */

const MOST_FRAMES = 8;
const MOST_ROWS = 160;
const VARIABLES = ["local", "parameter", "argument"];

/** @param {number} address */
const addressOf = (address) => h("span", "address", `…${hex(address, 4).slice(-4)}`);

/** `[rsp+8]`. @param {string} register @param {number} offset */
const place = (register, offset) => `[${register}${offset > 0 ? "+" : ""}${offset || ""}]`;

export class Stack {
  #frames = h("div", "frames");
  #margin = svg("svg", { class: "arrows", "aria-hidden": "true" });
  /** What is drawn, by the addresses that it covers. @type {Placed[]} */
  #placed = [];
  #moment = 0;
  /** The depth that the reader asked to see, in a stack too deep to draw. @type {number | null} */
  #focus = null;
  /** @type {Cell | null} */
  selected = null;
  /** Opens arrays and structs in place. @type {Parts | null} */
  parts = null;
  element = h("div", { class: "scroll picture", tabindex: 0 }, this.#frames);
  /** For the pane's heading, where it stays in view. */
  depth = h("input", {
    type: "number",
    min: 1,
    "aria-label": "Go to depth",
    onkeydown: (event) => event.key === "Enter" && this.#look(Math.floor(event.target.value) - 1),
    onchange: (event) => this.#look(Math.floor(event.target.value) - 1),
  });

  /** @param {Run} run @param {((cell: Cell) => void) | null} onpick */
  constructor(run, onpick) {
    this.run = run;
    this.onpick = onpick;
  }

  /** @param {number} moment */
  show(moment) {
    const moved = moment !== this.#moment;
    if (moved) this.#focus = null;
    this.#moment = moment;
    this.#placed = [];
    const open = this.run.openCalls(moment);
    const sp = Number(this.run.register(this.run.arch.sp, moment).value);
    const boxes = this.#boxes(open, sp);
    this.depth.hidden = !boxes.some((box) => box.matches(".fold")) && this.#focus === null;
    this.depth.placeholder = `depth, to ${grouped(open.length)}`;
    put(this.#frames, ...boxes, this.#below(), this.#margin);
    this.#tag("sp", sp);
    this.#tag("fp", Number(this.run.register(this.run.arch.fp, moment).value));
    drawArrows(this.#margin, this.#arrows());
    for (const selector of this.#sights(moved))
      reveal(this.element, this.#frames.querySelector(selector), 3);
  }

  /** What to scroll into sight, the most important last. @param {boolean} moved */
  #sights(moved) {
    if (this.#focus !== null) return [".focus > :last-child", ".focus > header"];
    if (!moved && this.selected) return [".cell.selected"];
    return [".innermost > :last-child", ".tag.sp", ".cell.written", ".leaf.written"];
  }

  /** @param {number} depth from 0 */
  #look(depth) {
    this.#focus = Math.min(Math.max(depth, 0), this.run.openCalls(this.#moment).length - 1);
    this.show(this.#moment);
  }

  /** The row that holds an address, or the fold that hides it. @param {number} address */
  rowAt(address) {
    const holders = this.#placed.filter(({ low, high }) => low <= address && address < high);
    return (holders.find(({ cell }) => cell) ?? holders[0])?.element;
  }

  /** The outermost frame, and as many as fit from the focus outwards.
   * @param {number[]} open @param {number} sp */
  #boxes(open, sp) {
    if (!open.length) return [];
    const last = Math.min(this.#focus ?? open.length, open.length - 1);
    const boxes = last < open.length - 1 ? [this.#fold(open, last + 1, open.length, sp)] : [];
    let depth = last;
    for (; depth > 0 && boxes.length < MOST_FRAMES && this.#placed.length < MOST_ROWS; depth--) {
      boxes.push(this.#frame(open, depth, sp));
    }
    if (depth)
      boxes.push(depth > 1 ? this.#fold(open, 1, depth + 1, sp) : this.#frame(open, 1, sp));
    return [this.#frame(open, 0, sp), ...boxes.reverse()];
  }

  /** @param {number[]} open @param {number} depth @param {number} sp */
  #frame(open, depth, sp) {
    const { run } = this;
    const [call, callee] = [open[depth], open[depth + 1] ?? run.returnedHandler(this.#moment)];
    const [innermost, waits] = [depth === open.length - 1, callee !== undefined];
    const at = waits ? run.calls.site[callee] : run.position(this.#moment);
    const low = waits ? run.calls.caller_sp[callee] : sp;
    const cells = run.cells(call, this.#moment);
    for (const cell of cells) if (cell.fromSp) cell.place = place(run.arch.sp, cell.address - low);
    const user = run.calls.user[call];
    const rows = cells.flatMap((cell) => {
      const { opener, rows } = this.parts?.of(cell) ?? {};
      const row = this.#row(cell, !waits && cell.address + cell.size <= sp, opener);
      return rows ? [row, rows] : [row];
    });
    const zone = rows.findIndex((row) => row.classList.contains("red"));
    if (zone >= 0)
      rows.splice(zone, 0, h("div", "zone", "red zone: in use below the stack pointer"));
    if (!user && depth) rows.push(...this.#unseen(call, low));
    if (waits) rows.push(...this.#signalFrame(callee));
    const source = run.sourceCalls(user ? at : NONE);
    const inlined = source.inlined.map(({ name, location }) =>
      h("div", "inlined", h("code", {}, `↳ ${name}`), h("span", {}, `inlined, ${location}`)),
    );
    const heading = h(
      "header",
      {},
      h("code", { title: run.signature(call) }, run.signature(call)),
      open.length > MOST_FRAMES && h("span", {}, `depth ${grouped(depth + 1)}`),
      h("span", {}, user ? source.location : depth ? "library code" : "start-up code"),
    );
    const marks = { innermost, library: !user, focus: depth === this.#focus };
    const name = run.text(run.calls.name[call]);
    const attributes = { class: classes("frame", marks), "data-name": name };
    return h("div", attributes, heading, ...inlined, ...rows);
  }

  /** A library's frames below its return address. @param {number} call @param {number} low */
  #unseen(call, low) {
    return this.#span("library frames", low, this.run.calls.cfa[call] - this.run.arch.word);
  }

  /** What the kernel put above a signal handler, and whether a call is on another stack.
   * @param {number} call */
  #signalFrame(call) {
    const { cfa, caller_sp, apart } = this.run.calls;
    const [low, high, label] = [cfa[call], caller_sp[call], "the kernel's signal frame"];
    if (!apart[call]) return this.#span(label, low, high);
    const gap = h("div", "apart", "what follows is on another stack");
    return low === high ? [gap] : [gap, ...this.#span(label, low, low + 1, "")];
  }

  /** A row for bytes that are not told apart.
   * @param {string} label @param {number} low @param {number} high */
  #span(label, low, high, note = counted(high - low, "byte")) {
    if (low >= high) return [];
    const parts = [h("span", "label", label), h("span", "notes", note)];
    const element = h(
      "div",
      "cell span",
      h("span", "tags"),
      addressOf(low),
      h("span", "slot", ...parts),
    );
    this.#placed.push({ low, high, element });
    return [element];
  }

  /** @param {number[]} open @param {number} first @param {number} end @param {number} sp */
  #fold(open, first, end, sp) {
    const { cfa } = this.run.calls;
    const [low, high] = [end < open.length ? cfa[open[end]] : sp, cfa[open[first]]];
    const nearest = end < open.length ? end - 1 : first + MOST_FRAMES - 2;
    const attributes = {
      "data-key": `fold${end < open.length}`,
      onclick: () => this.#look(nearest),
    };
    const text = `⋯ ${counted(end - first, "more frame")}`;
    const element = h("div", "fold", h("button", attributes, text));
    this.#placed.push({ low, high, element });
    return element;
  }

  /** The words under the innermost frame, which hold what earlier calls left there. */
  #below() {
    const { run } = this;
    const { word } = run.arch;
    const floor = run.moments.floor[this.#moment];
    const rows = [];
    for (let count = 1; count <= run.data.freeWords; count++) {
      const cell = run.cell(NONE, floor - count * word, this.#moment);
      if (cell) rows.push(this.#row(cell, false));
    }
    const heading = h("header", {}, h("span", {}, "free: old bytes stay until overwritten"));
    return rows.length > 0 && h("div", "frame free", heading, ...rows);
  }

  /** @param {Cell} cell @param {boolean} red whether it lies in the red zone
   * @param {HTMLElement} [opener] */
  #row(cell, red, opener) {
    const { address, size, stale } = cell;
    const litter = cell.call === NONE && this.run.moments.between[this.#moment];
    const written = cell.written === this.#moment && !litter;
    const selected = this.#isSelected(cell);
    const far = cell.place.length > 10;
    const origin = cell.writer ? `left by ${cell.writer}` : "never written";
    const sized = cell.role === "padding" || (size > 16 && !VARIABLES.includes(cell.role));
    const element = h(
      "div",
      {
        class: classes(`cell ${cell.role}`, { stale, written, red, selected, far }),
        "data-address": address,
        "data-size": size,
        title: `${cell.label} = ${cell.value}\n${counted(size, "byte")} at ${hex(address)}`,
        ...(this.onpick && choosable(address, () => this.onpick?.(cell), true)),
      },
      h("span", "tags"),
      addressOf(address),
      h("span", "place", cell.place),
      h(
        "span",
        "slot",
        h("span", "label", opener, cell.label),
        h(
          "span",
          "notes",
          sized && h("span", "size", counted(size, "byte")),
          stale && h("span", "origin", origin),
        ),
        h("span", "value", cell.value),
      ),
    );
    this.#placed.push({ low: address, high: address + size, element, cell });
    return element;
  }

  /** Before a call, its arguments are rows of its caller. @param {Cell} cell */
  #isSelected({ call, address }) {
    if (this.selected?.address !== address) return false;
    const { entered, parent } = this.run.calls;
    const own = this.selected.call;
    return call === (entered[own] > this.#moment ? parent[own] : own);
  }

  /** @param {"sp" | "fp"} pointer @param {number} address */
  #tag(pointer, address) {
    const tag = h("b", `tag ${pointer}`, this.run.arch[pointer]);
    this.rowAt(address)?.querySelector(".tags")?.append(tag);
  }

  #arrows() {
    return this.#placed.flatMap(({ cell, element: from }) => {
      const to = cell?.target && !cell.stale ? this.rowAt(cell.target) : undefined;
      const kind = cell?.role === "saved_register" ? "link" : "pointer";
      return to && to !== from ? [{ from, to, kind }] : [];
    });
  }
}
