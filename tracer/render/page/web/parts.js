/** An array, a struct or a union, opened into rows. What has just been written is always shown. */

import { classes, grouped, h, range } from "page/dom.js";
import { ONWARD } from "page/memory.js";
import { NONE } from "page/run.js";

/** @import { Memory, Part } from "page/memory.js" */
/** @import { Cell } from "page/types" */

const [MOST_NUMBERS, MOST_ROWS, AROUND] = [24, 16, 2];
/** A struct with no more members is open from the start, and takes one line in an array. */
const FEW_MEMBERS = 6;
/** A string shows this many characters in its row. */
const STRING_SHOWN = 16;

/** @param {Part} part */
export const keyOf = ({ object, offset, form }) => `${object}:${offset}:${form}`;

export class Parts {
  /** What the reader, or a write, has opened or closed. @type {Map<string, boolean>} */
  #open = new Map();
  /** How many more elements the reader has asked for. @type {Map<string, number>} */
  #more = new Map();
  /** @type {Map<number, number[]>} */
  written = new Map();
  /** @type {Part | null} */
  selected = null;
  #moment = -1;
  #step = 0;

  /** @param {Memory} memory @param {() => void} redraw */
  constructor(memory, redraw) {
    this.memory = memory;
    this.redraw = redraw;
  }

  /** @param {number} moment */
  moveTo(moment) {
    if (moment === this.#moment) return;
    this.#moment = moment;
    this.#step = this.memory.run.moments.step[moment];
    this.written = this.memory.written(moment);
    for (const [key, isOpen] of this.#open)
      if (!isOpen && this.written.size) this.#open.delete(key);
  }

  /** @param {Part | null} part */
  select(part) {
    this.selected = part;
    this.redraw();
  }

  /** For a row of the stack that has parts, its button, and its parts if they are open.
   * @param {Cell} cell */
  of(cell) {
    const part = cell.name ? this.memory.partAt(cell, this.#step) : undefined;
    if (!part) return {};
    const rows = this.isOpen(part) && h("div", "parts opened", ...this.inside(part));
    return { opener: this.toggle(part, cell.name), rows };
  }

  /** Once a write has opened it, it stays open, so that the rows do not jump.
   * @param {Part} part @param {boolean} byDefault */
  isOpen(part, byDefault = false) {
    const offsets = this.#writtenIn(part);
    const isString = this.memory.forms.zero[part.form] > 0;
    const hidden = isString
      ? offsets.length <= 2 && offsets.some((offset) => offset >= part.offset + STRING_SHOWN)
      : offsets.length > 0;
    if (hidden && !this.#open.has(keyOf(part))) this.#open.set(keyOf(part), true);
    return this.#open.get(keyOf(part)) ?? byDefault;
  }

  /** The button that opens and closes it. @param {Part} part @param {string} name */
  toggle(part, name, byDefault = false) {
    const isOpen = this.isOpen(part, byDefault);
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.#open.set(keyOf(part), !isOpen);
      this.redraw();
    };
    const about = { "aria-expanded": String(isOpen), "aria-label": `Parts of ${name}` };
    return h("button", { class: "opener", ...about, onclick });
  }

  /** The rows of its members or elements. @param {Part} part @returns {HTMLElement[]} */
  inside(part) {
    const { element, size } = this.memory.forms;
    const form = element[part.form];
    if (form === NONE) return this.#members(part).flatMap(([name, each]) => this.row(each, name));
    const room = this.memory.size(part.object, this.#step) - part.offset;
    const count = Math.floor(Math.min(size[part.form], room) / (size[form] || Infinity));
    const isNumber = this.#isScalar(form) && !this.memory.forms.is_pointer[form];
    const rows = this.#windows(part, count, isNumber ? MOST_NUMBERS : MOST_ROWS).flatMap(
      (index) => {
        if (typeof index !== "number") return [index];
        const each = { object: part.object, offset: part.offset + index * size[form], form };
        return isNumber ? [this.#leaf(each, String(index))] : this.#element(each, `[${index}]`);
      },
    );
    return isNumber ? [h("div", "numbers", ...rows)] : rows;
  }

  /** @param {Part} part @param {string} name @returns {HTMLElement[]} */
  row(part, name) {
    const { zero } = this.memory.forms;
    if (this.#isScalar(part.form)) return [this.#leaf(part, name)];
    const isSmall = !zero[part.form] && this.#count(part.form) <= FEW_MEMBERS;
    const toggle = this.toggle(part, name, isSmall);
    const head = zero[part.form]
      ? this.#leaf(part, name, toggle)
      : h("div", "part", h("span", "name", toggle, name), h("span", "type", this.#type(part)));
    return this.isOpen(part, isSmall) ? [head, h("div", "parts", ...this.inside(part))] : [head];
  }

  /** @param {Part} part @param {string} name */
  #element(part, name) {
    const { zero } = this.memory.forms;
    const members = this.#members(part);
    const isFlat = members.length <= FEW_MEMBERS && members.every(([, each]) => zero[each.form]);
    if (!members.length || !isFlat) return this.row(part, name);
    const leaves = members.map(([name, each]) => this.#leaf(each, name));
    return [h("div", "record", h("span", "name", name), h("span", "fields", ...leaves))];
  }

  /** The first elements, the last, and those around a write, with a button for each gap.
   * @param {Part} part @param {number} count @param {number} most */
  #windows(part, count, most) {
    const stride = this.memory.forms.size[this.memory.forms.element[part.form]];
    const more = this.#more.get(keyOf(part)) ?? 0;
    const shown = new Set(range(0, Math.min(count > most + more + 2 ? most + more : count, count)));
    const written = this.#writtenIn(part).map((at) => Math.floor((at - part.offset) / stride));
    for (const index of [...written.slice(0, 2), ...written.slice(-1)]) {
      for (const near of range(index - AROUND, index + AROUND + 1)) shown.add(near);
    }
    shown.add(count - 1);
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.#more.set(keyOf(part), 2 * more + 2 * most);
      this.redraw();
    };
    const indexes = [...shown].filter((i) => i >= 0 && i < count).sort((a, b) => a - b);
    return indexes.flatMap((index, at) => {
      const gap = index - (indexes[at - 1] ?? -1) - 1;
      const fold = gap > 0 && h("button", { class: "gap", onclick }, `⋯ ${grouped(gap)}`);
      return fold ? [fold, index] : [index];
    });
  }

  /** @param {Part} part @param {string} name @param {HTMLElement} [toggle] */
  #leaf(part, name, toggle) {
    const { memory } = this;
    const value = memory.value(part, this.#step);
    const before = memory.run.moments.step[this.#moment - 1];
    const marks = {
      written: value?.isWrite && value.step > before,
      unwritten: !value,
      onward: memory.role(part) === ONWARD,
      linked: value && value.target !== NONE,
      selected: this.selected && keyOf(this.selected) === keyOf(part),
    };
    const pick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.select(part);
    };
    const text = value?.text ?? "?";
    return h(
      "div",
      {
        class: classes("part leaf", marks),
        "data-part": keyOf(part),
        "data-offset": part.offset,
        title: `${this.#type(part)} ${memory.name(part.object)}${memory.path(part)} = ${text}`,
        tabindex: 0,
        onclick: pick,
        onkeydown: (event) => event.key === "Enter" && event.target.matches(".leaf") && pick(event),
      },
      h("span", "name", toggle, name),
      h("span", "value", text),
    );
  }

  /** @param {Part} part @returns {[string, Part][]} */
  #members({ object, offset, form }) {
    return this.memory
      .fields(form)
      .map((each) => [each.name, { object, offset: offset + each.offset, form: each.form }]);
  }

  /** @param {Part} part */
  #writtenIn({ object, offset, form }) {
    const end = offset + this.memory.forms.size[form];
    return (this.written.get(object) ?? []).filter((at) => offset <= at && at < end);
  }

  /** @param {number} form */
  #count(form) {
    const { first, end, element, size } = this.memory.forms;
    return element[form] === NONE ? end[form] - first[form] : size[form] / size[element[form]];
  }

  /** @param {number} form */
  #isScalar(form) {
    return this.memory.forms.zero[form] > 0 && this.memory.forms.element[form] === NONE;
  }

  /** @param {Part} part */
  #type({ form }) {
    return this.memory.run.text(this.memory.forms.type[form]);
  }
}
