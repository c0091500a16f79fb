/** Which objects the frames and the globals lead to at a moment, as `tracer stack` finds them. */

import { GLOBAL, HEAP } from "page/memory.js";
import { rowsOf, search } from "page/run.js";

/** @import { Memory } from "page/memory.js" */
/** @typedef {{name: string, whose: string, target: number}} Root */
/** @typedef {"live" | "freed" | "lost"} Standing */

/** Of a deeper stack only both ends are searched, and no block is then called lost. */
const MOST_FRAMES = 400;
const UNNAMED = ["saved_register", "temporary", "outgoing", "va_save", "dynamic"];

export class Reach {
  /** The named pointers in frames and registers, the running call's first. @type {Root[]} */
  roots = [];
  /** What is drawn. @type {Map<number, Standing>} */
  standings = new Map();
  /** @type {number[]} */
  #unnamed = [];

  /** @param {Memory} memory @param {number} moment */
  constructor(memory, moment) {
    const { run, objects } = memory;
    this.memory = memory;
    this.moment = moment;
    const step = run.moments.step[moment];
    this.step = step;
    const existing = memory.outside.filter(
      (each) => objects.born[each] <= step && step < objects.replaced[each],
    );
    this.byAddress = existing.toSorted((a, b) => objects.address[a] - objects.address[b]);
    this.#fromRegisters();
    const isWhole = this.#fromFrames();
    const blocks = existing.filter(
      (each) => objects.region[each] === HEAP && step < objects.freed[each],
    );
    this.#follow([...this.roots.map((root) => root.target), ...this.#unnamed], "live");
    const kept = existing.filter((each) => objects.region[each] === GLOBAL);
    this.#follow([...kept, ...blocks.filter((each) => step < objects.last_use[each])], "live");
    this.#follow(blocks, isWhole ? "lost" : "live");
    // What has only just been freed is worth a last look.
    const before = run.moments.step[moment - 1];
    const gone = existing.filter((each) => objects.freed[each] > before);
    this.#follow(
      gone.filter((each) => objects.freed[each] <= step),
      "freed",
    );
  }

  /** @param {number[]} pending @param {Standing} standing */
  #follow(pending, standing) {
    for (const object of pending) {
      if (this.standings.has(object)) continue;
      const isFreed = this.memory.objects.freed[object] <= this.step;
      this.standings.set(object, isFreed ? "freed" : standing);
      if (isFreed) continue;
      for (const { target } of this.memory.links(object, this.step)) pending.push(target);
    }
  }

  /** @param {number} address @param {string} name @param {string} whose */
  #point(address, name = "", whose = "") {
    const { byAddress, memory } = this;
    const { address: starts, region } = memory.objects;
    const target =
      byAddress[search(0, byAddress.length, (i) => starts[byAddress[i]] > address) - 1];
    if (target === undefined) return;
    const aim = address - starts[target];
    if (aim >= memory.size(target, this.step) + Number(region[target] === HEAP)) return;
    if (name) this.roots.push({ name, whose, target });
    else this.#unnamed.push(target);
  }

  #fromRegisters() {
    const { run } = this.memory;
    const { pointers } = run.data;
    // The page has only the registers that the program's code names.
    const held = (/** @type {string} */ name) =>
      run.arch.registers.includes(name) ? Number(run.register(name, this.moment).value) : 0;
    const [first, end] = rowsOf(pointers.instruction, run.moments.next[this.moment]);
    for (let row = first; row < end; row++) {
      this.#point(held(run.text(pointers.register[row])), run.text(pointers.name[row]));
    }
    for (const name of run.data.calleeSaved) this.#point(held(name));
  }

  /** Gives whether every open call of every thread was searched. */
  #fromFrames() {
    const { memory, moment } = this;
    const { run } = memory;
    const { entered, left, user, cfa, name } = run.calls;
    const running = run.moments.call[moment];
    const open = [];
    for (let call = search(0, entered.length, (i) => entered[i] > moment) - 1; call >= 0; call--) {
      if (user[call] && moment < left[call]) open.push(call);
    }
    const isWhole = open.length <= MOST_FRAMES;
    if (!isWhole) open.splice(MOST_FRAMES / 8, open.length - MOST_FRAMES / 4);
    for (const call of open) {
      const whose = call === running ? "" : run.text(name[call]);
      for (const cell of run.cells(call, moment)) {
        if (cell.target && !cell.stale && (cell.name || UNNAMED.includes(cell.role)))
          this.#point(cell.target, cell.name, whose);
      }
      for (const local of memory.localsOf(cfa[call], this.step)) {
        for (const link of memory.links(local, this.step)) {
          const path = memory.name(local) + memory.path(link);
          this.roots.push({ name: path, whose, target: link.target });
        }
      }
    }
    return isWhole;
  }
}
