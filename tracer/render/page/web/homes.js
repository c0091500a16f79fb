/** A function's variables, each joined by a line to its slot in either build. */

import { h, pane, put, svg } from "page/dom.js";

/** @import { Run } from "page/run.js" */
/** @import { Stack } from "page/stack.js" */
/** @import { FunctionDiff, Home } from "page/types" */
/** @typedef {{run: Run, stack: Stack, moments: Float64Array}} Side */

const BOTTOM = 1e9;
const NEAREST_CALLS = 2;

export class Homes {
  #list = h("div", { class: "scroll", tabindex: 0 });
  /** @type {{card: HTMLElement, slot: HTMLElement, side: number}[]} */
  #links = [];
  lines = svg("svg", { class: "links", "aria-hidden": "true" });
  element = pane("homes", ["Variables"], this.#list);

  /** @param {Side[]} sides */
  constructor(sides) {
    this.sides = sides;
    for (const box of [this.#list, ...sides.map(({ stack }) => stack.element)]) {
      box.addEventListener("scroll", () => this.#draw());
    }
  }

  /** @param {FunctionDiff | undefined} compared @param {number} stop */
  show(compared, stop) {
    const open = this.sides.map(({ run, moments }) => run.openCalls(moments[stop]));
    const variables = (compared?.variables ?? []).map(({ declaration, homes }) => {
      const found = homes.map((home, side) => home && this.#slot(side, open[side], home));
      const [left, right] = homes.map((home, side) => {
        const hasCopies = new Set(home?.slots.map(([host]) => host)).size > 1;
        const text = (hasCopies && found[side]?.place) || (home?.text ?? "none");
        return h("span", { class: "home", "data-fate": home?.fate }, text);
      });
      const card = h("div", "variable", left, h("code", {}, declaration), right);
      const slots = found.map((each) => each?.row);
      return { card, slots, top: slots.find(Boolean)?.getBoundingClientRect().top ?? BOTTOM };
    });
    // Cards lie level with their slots, as far as there is room, so that few lines cross.
    variables.sort((a, b) => a.top - b.top);
    const none = !variables.length && h("p", "empty", "This function has none.");
    put(this.#list, ...variables.map(({ card }) => card), none);
    const last = variables.at(-1)?.card ?? this.#list;
    const isBeside = this.lines.getBoundingClientRect().width > 0;
    for (const { card, top } of variables.filter(({ top }) => isBeside && top < BOTTOM)) {
      const spare = this.#list.getBoundingClientRect().bottom - last.getBoundingClientRect().bottom;
      const gap = Math.min(top - card.getBoundingClientRect().top, spare);
      card.style.marginTop = `${Math.max(gap, 0)}px`;
    }
    this.#links = variables.flatMap(({ card, slots }) =>
      slots.flatMap((slot, side) => (slot ? [{ card, slot, side }] : [])),
    );
    this.#draw();
  }

  /** The slot in the innermost frame that has one: an inlined function may have several copies.
   * @param {number} side @param {number[]} open @param {Home} home */
  #slot(side, open, { slots }) {
    const { run, stack } = this.sides[side];
    for (const call of slots.length ? open.slice(-NEAREST_CALLS).reverse() : []) {
      const slot = slots.find(([host]) => host === run.text(run.calls.name[call]));
      if (slot) return { row: stack.rowAt(run.calls.cfa[call] + slot[1]), place: slot[2] };
    }
  }

  #draw() {
    const origin = this.lines.getBoundingClientRect();
    const shapes = this.#links.map(({ card, slot, side }) => {
      const from = edge(card, side ? "right" : "left", origin);
      const to = edge(slot, side ? "left" : "right", origin);
      if (!from || !to) return null;
      const x = (from.x + to.x) / 2;
      return svg(
        "g",
        "arrow pointer",
        svg("path", {
          class: "line",
          d: `M${from.x} ${from.y}C${x} ${from.y} ${x} ${to.y} ${to.x} ${to.y}`,
        }),
        svg("circle", { cx: to.x, cy: to.y, r: 3.5 }),
      );
    });
    put(this.lines, ...shapes);
  }
}

/** The middle of one edge of an element, unless it is scrolled out of sight.
 * @param {HTMLElement} element @param {"left" | "right"} side @param {DOMRect} origin */
function edge(element, side, origin) {
  const box = element.getBoundingClientRect();
  const sight = element.closest(".scroll")?.getBoundingClientRect() ?? origin;
  const y = box.top + box.height / 2;
  return sight.top < y && y < sight.bottom && { x: box[side] - origin.left, y: y - origin.top };
}
