/** Looks up heap blocks, globals and large locals, and what their parts hold at a step. */

import { range } from "page/dom.js";
import { NONE, rowsOf, search } from "page/run.js";

/** @import { Run } from "page/run.js" */
/** @import { Cell } from "page/types" */
/** @typedef {{object: number, offset: number, form: number}} Part */
/** @typedef {{text: string, step: number, isWrite: boolean, target: number, aim: number}} Value */
/** @typedef {Part & {target: number, aim: number, role: number}} Link */

export const [HEAP, GLOBAL, CONSTANT, LOCAL] = [0, 1, 2, 3];
/** A link leads on through a list or a tree, back in one, or to something else. */
export const [PLAIN, ONWARD, BACK] = [0, 1, 2];

export class Memory {
  /** By object, the rows of each part that ever points to one.
   * @type {Map<number, {first: number, end: number, role: number}[]>} */
  #pointers = new Map();
  /** The steps at which a node of a list or a tree gets another successor. @type {number[]} */
  relinks = [];

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    const { objects, forms, members, parts } = run.data;
    this.objects = objects;
    this.forms = forms;
    this.members = members;
    this.parts = parts;
    const all = range(0, objects.region.length);
    /** The objects outside the stack. */
    this.outside = all.filter((object) => objects.region[object] !== LOCAL);
    this.locals = Map.groupBy(
      all.filter((object) => objects.region[object] === LOCAL),
      (object) => objects.cfa[object],
    );
    for (let row = 0; row < parts.target.length; row++) {
      if (parts.target[row] !== NONE) row = this.#notePointer(row) - 1;
    }
    this.relinks.sort((a, b) => a - b);
  }

  /** Gives the end of the part's rows. @param {number} row */
  #notePointer(row) {
    const { parts } = this;
    const part = { object: parts.object[row], offset: parts.offset[row], form: parts.form[row] };
    const [first, end] = this.#rows(part);
    const role = this.role(part);
    if (!this.#pointers.has(part.object)) this.#pointers.set(part.object, []);
    this.#pointers.get(part.object)?.push({ first, end, role });
    for (let at = row, before = parts.target[row]; role === ONWARD && at < end; at++) {
      if (parts.target[at] === NONE || parts.target[at] === before) continue;
      before = parts.target[at];
      if (parts.is_write[at]) this.relinks.push(parts.step[at]);
    }
    return end;
  }

  /** @param {Part} part */
  role({ object, offset }) {
    const holder = this.fields(this.objects.form[object]).findLast((each) => each.offset <= offset);
    return holder?.link ?? PLAIN;
  }

  /** @param {Part} part */
  #rows({ object, offset, form }) {
    const { parts } = this;
    const [first, end] = rowsOf(parts.offset, offset, ...rowsOf(parts.object, object));
    return rowsOf(parts.form, form, first, end);
  }

  /** @param {number} form */
  fields(form) {
    const { name, offset, form: forms, link } = this.members;
    return range(this.forms.first[form], this.forms.end[form]).map((row) => ({
      name: this.run.text(name[row]),
      offset: offset[row],
      form: forms[row],
      link: link[row],
    }));
  }

  /** @param {number} object */
  name(object) {
    return this.run.text(this.objects.name[object]);
  }

  /** `realloc` may change it. @param {number} object @param {number} step */
  size(object, step) {
    const { sizes } = this.run.data;
    const [first, end] = rowsOf(sizes.object, object);
    const row = search(first, end, (i) => sizes.step[i] > step) - 1;
    return first < end ? sizes.size[Math.max(row, first)] : this.objects.size[object];
  }

  /** The path to a part, as `[2].next`. @param {Part} part */
  path({ object, offset, form }) {
    let [path, at] = ["", this.objects.form[object]];
    while (at !== form || offset) {
      const element = this.forms.element[at];
      const holders = this.fields(at).filter(
        (each) => each.offset <= offset && offset < each.offset + this.forms.size[each.form],
      );
      const field = holders.find((each) => each.form === form) ?? holders[0];
      if (element !== NONE) {
        path += `[${Math.floor(offset / this.forms.size[element])}]`;
        [offset, at] = [offset % this.forms.size[element], element];
      } else if (field) {
        path += `.${field.name}`;
        [offset, at] = [offset - field.offset, field.form];
      } else break;
    }
    return path;
  }

  /** Null until it is written. @param {Part} part @param {number} step @returns {Value | null} */
  value(part, step) {
    const { parts } = this;
    const [first, end] = this.#rows(part);
    const row = search(first, end, (i) => parts.step[i] > step) - 1;
    const since = row < first ? -1 : parts.step[row];
    return this.#fill(part, since, step) ?? (row < first ? null : this.#value(row));
  }

  /** A long write has rows only for its first parts.
   * @param {Part} part @param {number} since @param {number} step @returns {Value | undefined} */
  #fill({ object, offset, form }, since, step) {
    const { fills } = this.run.data;
    const [first, end] = rowsOf(fills.object, object);
    let row = search(first, end, (i) => fills.step[i] > step) - 1;
    for (; row >= first && fills.step[row] > since; row--) {
      if (offset < fills.low[row] || offset >= fills.high[row]) continue;
      const text = fills.is_zero[row] ? this.run.text(this.forms.zero[form]) : "…";
      const isWrite = fills.step[row] > this.objects.born[object];
      return { text, step: fills.step[row], isWrite, target: NONE, aim: 0 };
    }
  }

  /** @param {number} row @returns {Value} */
  #value(row) {
    const { text, step, is_write, target, aim } = this.parts;
    const isWrite = is_write[row] === 1;
    return {
      text: this.run.text(text[row]),
      step: step[row],
      isWrite,
      target: target[row],
      aim: aim[row],
    };
  }

  /** Every write to a part, the earliest first. @param {Part} part */
  writes(part) {
    const [first, end] = this.#rows(part);
    return range(first, end).filter((row) => this.parts.is_write[row]);
  }

  /** What an object points to at a step. With `lasting`, a part that has lost its target keeps it.
   * @param {number} object @param {number} step @returns {Link[]} */
  links(object, step, lasting = false) {
    const { parts } = this;
    const found = [];
    for (const { first, end, role } of this.#pointers.get(object) ?? []) {
      let row = search(first, end, (i) => parts.step[i] > step) - 1;
      while (lasting && row >= first && parts.target[row] === NONE) row--;
      if (row < first || parts.target[row] === NONE) continue;
      const [offset, form] = [parts.offset[row], parts.form[row]];
      const link = { object, offset, form, target: parts.target[row], aim: parts.aim[row], role };
      if (lasting || !this.#fill(link, parts.step[row], step)) found.push(link);
    }
    return found;
  }

  /** By object, the offsets that a moment wrote. @param {number} moment */
  written(moment) {
    const { object, offset, step, is_write } = this.parts;
    const [after, until] = [this.run.moments.step[moment - 1], this.run.moments.step[moment]];
    /** @type {Map<number, number[]>} */
    const found = new Map();
    for (let row = 0; row < step.length; row++) {
      if (step[row] > until || !(step[row] > after) || !is_write[row]) continue;
      if (!found.has(object[row])) found.set(object[row], []);
      found.get(object[row])?.push(offset[row]);
    }
    return found;
  }

  /** The large locals of a frame. @param {number} cfa @param {number} step */
  localsOf(cfa, step) {
    const { born, freed } = this.objects;
    const all = this.locals.get(cfa) ?? [];
    const found = [];
    // Those of earlier calls at the same place have all ended.
    for (let i = search(0, all.length, (i) => born[all[i]] > step) - 1; i >= 0; i--) {
      if (freed[all[i]] > step) found.push(all[i]);
      else if (found.length) break;
    }
    return found;
  }

  /** The array, struct or union that a row of the stack is.
   * @param {Cell} cell @param {number} step @returns {Part | undefined} */
  partAt({ call, address, size }, step) {
    for (const object of this.localsOf(this.run.calls.cfa[call], step)) {
      const offset = address - this.objects.address[object];
      const form = this.#formAt(this.objects.form[object], offset, size);
      if (form !== undefined) return { object, offset, form };
    }
  }

  /** @param {number} form @param {number} offset @param {number} size @returns {number | undefined} */
  #formAt(form, offset, size) {
    const { size: sizes, element } = this.forms;
    if (offset < 0 || offset + size > sizes[form]) return;
    const fields = this.fields(form);
    if (size === sizes[form]) return element[form] !== NONE || fields.length ? form : undefined;
    if (element[form] !== NONE)
      return this.#formAt(element[form], offset % sizes[element[form]], size);
    return fields
      .map((each) => this.#formAt(each.form, offset - each.offset, size))
      .find((found) => found !== undefined);
  }
}
