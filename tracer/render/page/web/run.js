/** Looks up what a run's tables say of one moment. Nothing is replayed. */

/** @import { Cell, RunData } from "page/types" */

export const NONE = -1;

/** The first index in [low, high) at which `reached` holds, or `high`.
 * @param {number} low @param {number} high @param {(index: number) => boolean} reached */
export function search(low, high, reached) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The rows of a sorted column that hold `key`. @param {Float64Array} column @param {number} key */
export function rowsOf(column, key, low = 0, high = column.length) {
  return [search(low, high, (i) => column[i] >= key), search(low, high, (i) => column[i] > key)];
}

export class Run {
  #registers;
  /** @type {Set<string> | undefined} */
  #linesRun;

  /** @param {RunData} data */
  constructor(data) {
    this.data = data;
    this.arch = data.arch;
    this.moments = data.moments;
    this.calls = data.calls;
    this.code = data.code;
    this.length = data.moments.step.length;
    const halves = data.arch.vectors.flatMap((name) => [name, `${name}_high`]);
    this.#registers = [...data.arch.registers, ...halves, "flags"];
    this.threads = data.threads;
  }

  /** @param {number} id */
  text(id) {
    return this.data.texts.text(id);
  }

  /** The last moment at or before a step. @param {number} step */
  momentOf(step) {
    return Math.max(search(0, this.length, (i) => this.moments.step[i] > step) - 1, 0);
  }

  /** The open calls, outermost first. @param {number} moment */
  openCalls(moment) {
    const open = [];
    for (let call = this.moments.call[moment]; call !== NONE; call = this.calls.parent[call]) {
      open.push(call);
    }
    return open.reverse();
  }

  /** Where the innermost call stands. A return that leads nowhere leaves it at its own call.
   * @param {number} moment */
  position(moment) {
    const { ran, next, call } = this.moments;
    if (next[moment] !== NONE) return next[moment];
    const before = moment ? call[moment - 1] : NONE;
    const returned = before !== NONE && this.calls.parent[before] === call[moment];
    return returned ? this.calls.site[before] : ran[moment];
  }

  /** The instruction to bring into sight: while no user code is open, the last that ran.
   * @param {number} moment */
  anchor(moment) {
    const { ran, next } = this.moments;
    if (ran[moment] === NONE && next[moment] !== NONE) return next[moment];
    while (moment > 0 && ran[moment] === NONE) moment--;
    return ran[moment];
  }

  /** @param {number} file @param {number} line */
  runsLine(file, line) {
    const { code } = this;
    const key = (/** @type {number} */ at) => `${code.file[at]}:${code.line[at]}`;
    this.#linesRun ??= new Set([...code.runs.keys()].filter((at) => code.runs[at]).map(key));
    return this.#linesRun.has(`${file}:${line}`);
  }

  /** The signal handler whose `ret` has just run, if any. @param {number} moment */
  returnedHandler(moment) {
    const { calls, moments } = this;
    const call = moment && !moments.between[moment] ? moments.call[moment - 1] : NONE;
    const isHandler = call !== NONE && calls.caller_sp[call] !== calls.cfa[call];
    const hasReturned = calls.left[call] === moment && calls.parent[call] === moments.call[moment];
    return isHandler && hasReturned ? call : undefined;
  }

  /** `add(x=3, y=5)`. @param {number} call */
  signature(call) {
    return this.text(this.calls.label[call]);
  }

  /** @param {string} name @param {number} moment */
  register(name, moment) {
    const table = this.data.registers;
    const [first, end] = rowsOf(table.register, this.#registers.indexOf(name));
    const row = search(first, end, (i) => table.moment[i] > moment) - 1;
    const changed = table.moment[row] === moment && moment > 0;
    return {
      value: (BigInt(table.high[row]) << 32n) | BigInt(table.low[row]),
      changed,
      since: table.moment[row],
    };
  }

  /** `[ebp-4] ← 8`, if the moment is a write. @param {number} moment */
  effect(moment) {
    const { target, value } = this.moments;
    return target[moment] ? `${this.text(target[moment])} ← ${this.text(value[moment])}` : "";
  }

  /** A frame's rows, highest address first. @param {number} call @param {number} moment */
  cells(call, moment) {
    const table = this.data.cells;
    const found = [];
    let [first, end] = rowsOf(table.call, call);
    while (end > first) {
      const [start] = rowsOf(table.offset, table.offset[end - 1], first, end);
      found.push(this.#latest(start, end, moment));
      end = start;
    }
    return found.filter((cell) => cell !== null);
  }

  /** One row; the call of a word below the stack pointer is NONE.
   * @param {number} call @param {number} address @param {number} moment */
  cell(call, address, moment) {
    const [first, end] = this.#versions(call, address);
    return this.#latest(first, end, moment);
  }

  /** For each write to a row in the whole of its call, the last first, its `version`.
   * @param {{call: number, address: number}} cell */
  writes({ call, address }) {
    const { moment, age, slot, writer } = this.data.cells;
    const [first, end] = this.#versions(call, address);
    const found = [];
    for (let row = first, last = Number.NaN; row < end; row++) {
      if (slot[row] === NONE || !writer[row] || moment[row] - age[row] === last) continue;
      last = moment[row] - age[row];
      found.push(row);
    }
    return found.reverse();
  }

  /** The row as it first was, if there is any. @param {number} call @param {number} address */
  firstVersion(call, address) {
    const [first, end] = this.#versions(call, address);
    return first < end ? this.version(first) : null;
  }

  /** `add.c:8`, or `line 8` if there is only one file. @param {number} instruction */
  location(instruction) {
    return instruction === NONE ? "" : this.#line(this.code, instruction);
  }

  /** How far a frame has got at an instruction, and then each call that is inlined there.
   * @param {number} instruction */
  sourceCalls(instruction) {
    const { inlined } = this.data;
    const calls = [];
    let location = this.location(instruction);
    for (let at = this.code.inlined[instruction] ?? NONE; at !== NONE; at = inlined.parent[at]) {
      calls.unshift({ name: this.text(inlined.name[at]), location });
      location = this.#line(inlined, at);
    }
    return { location, inlined: calls };
  }

  /** @param {{file: Float64Array, line: Float64Array}} table @param {number} row */
  #line({ file, line }, row) {
    if (file[row] === NONE) return "";
    if (this.data.files.name.length === 1) return `line ${line[row]}`;
    return `${this.text(this.data.files.name[file[row]]).split("/").at(-1)}:${line[row]}`;
  }

  /** @param {number} call @param {number} address */
  #versions(call, address) {
    const [first, end] = rowsOf(this.data.cells.call, call);
    return rowsOf(this.data.cells.offset, address - this.#base(call), first, end);
  }

  /** What the offsets of a call's rows count from. @param {number} call */
  #base(call) {
    return call === NONE ? 0 : this.calls.cfa[call];
  }

  /** @param {number} first @param {number} end @param {number} moment */
  #latest(first, end, moment) {
    const table = this.data.cells;
    const row = search(first, end, (i) => table.moment[i] > moment) - 1;
    return row < first || table.slot[row] === NONE ? null : this.version(row);
  }

  /** @param {number} row @returns {Cell} */
  version(row) {
    const { cells, slots, bytes } = this.data;
    const slot = cells.slot[row];
    const address = this.#base(cells.call[row]) + cells.offset[row];
    return {
      call: cells.call[row],
      address,
      size: slots.size[slot],
      role: this.text(slots.role[slot]),
      label: this.text(slots.label[slot]),
      name: this.text(slots.name[slot]),
      place: this.text(slots.place[slot]),
      fromSp: slots.from_sp[slot] === 1,
      value: this.text(cells.value[row]),
      stale: cells.stale[row] === 1,
      target: cells.reach[row] && address + cells.reach[row],
      words: bytes.text(cells.bytes[row]),
      written: cells.moment[row] - cells.age[row],
      writer: this.text(cells.writer[row]),
    };
  }
}
