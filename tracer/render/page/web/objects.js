/** The globals and the heap: a box for each object, and an arrow for each pointer between them. */

import { classes, counted, grouped, h, hex, pane, put, reveal, svg } from "page/dom.js";
import { Forest } from "page/forest.js";
import { BACK, HEAP, ONWARD, PLAIN } from "page/memory.js";
import { keyOf } from "page/parts.js";
import { Reach } from "page/reach.js";
import { drawRoutes } from "page/routes.js";
import { NONE } from "page/run.js";

/** @import { Link } from "page/memory.js" */
/** @import { Parts } from "page/parts.js" */

/** Past so many objects, long lists, deep trees and long rows of things fold. */
const MOST_BOXES = 40;
const [FIRST_NODES, FIRST_LEVELS, FIRST_SIBLINGS, DEEPEST] = [3, 3, 8, 12];
const MOST_TAGS = 3;
const REMARKS = { live: "", freed: "freed", lost: "lost" };

export class ObjectsPane {
  #canvas = svg("svg", { class: "routes", "aria-hidden": "true" });
  #boxes = h("div", "boxes");
  #scroll = h(
    "div",
    { class: "scroll", tabindex: 0 },
    h("div", "sheet", this.#boxes, this.#canvas),
  );
  #summary = h("span", "hint");
  element = pane("objects", ["Globals and heap", this.#summary], this.#scroll);
  /** What the reader has unfolded. @type {Set<number>} */
  #unfolded = new Set();
  #moment = -1;

  /** @param {Parts} parts */
  constructor(parts) {
    this.parts = parts;
    this.element.hidden = !parts.memory.outside.length;
  }

  /** @param {number} moment */
  show(moment) {
    if (this.element.hidden) return;
    const { memory } = this.parts;
    const reach = new Reach(memory, moment);
    const drawing = new Drawing(this.parts, reach, this.#unfolded);
    put(this.#boxes, ...drawing.structures());
    this.#summary.textContent = drawing.summary();
    drawRoutes(
      this.#canvas,
      drawing.links().flatMap((link) => this.#route(link, reach)),
    );
    if (moment !== this.#moment) this.#bringIntoView();
    this.#moment = moment;
  }

  /** @param {Link} link @param {Reach} reach */
  #route(link, { standings }) {
    const find = (/** @type {string} */ selector) => this.#boxes.querySelector(selector);
    const from = find(`[data-part="${keyOf(link)}"]`);
    const box = `[data-object="${link.target}"]`;
    const to = find(box) ?? find(`[data-first="${link.target}"]`);
    const row = link.aim ? find(`${box} [data-offset="${link.aim}"]`) : null;
    const kind =
      standings.get(link.target) === "freed" ? "dangling" : link.role === BACK ? "back" : "";
    return from && to ? [{ from, to, row, kind }] : [];
  }

  #bringIntoView() {
    const sight = [".written", ".fresh", ".referrer.own"]
      .map((selector) => this.#boxes.querySelector(selector))
      .find(Boolean);
    if (!sight) return;
    const box = sight.closest(".place") ?? sight;
    for (const each of [box, sight]) {
      reveal(this.#scroll, each, 0.3);
      const [outer, inner] = [this.#scroll.getBoundingClientRect(), each.getBoundingClientRect()];
      this.#scroll.scrollLeft += Math.max(inner.right + 24 - outer.right, 0);
      this.#scroll.scrollLeft -= Math.max(outer.left + 24 - each.getBoundingClientRect().left, 0);
    }
  }
}

/** The boxes of one moment. */
class Drawing {
  /** @type {Set<number>} */
  #drawn = new Set();

  /** @param {Parts} parts @param {Reach} reach @param {Set<number>} unfolded */
  constructor(parts, reach, unfolded) {
    this.parts = parts;
    this.memory = parts.memory;
    this.reach = reach;
    this.unfolded = unfolded;
    const shown = [...reach.standings.keys()];
    this.forest = new Forest(this.memory, reach.step, shown);
    this.folds = shown.length > MOST_BOXES;
    this.tags = Map.groupBy(reach.roots, (root) => root.target);
    const pointed = [...this.tags.keys()].slice(0, FIRST_SIBLINGS);
    const written = [...parts.written.keys()].slice(0, FIRST_SIBLINGS);
    const wanted = [...written, ...pointed, ...unfolded];
    this.wanted = new Set(wanted.filter((each) => reach.standings.has(each)));
    this.leading = this.forest.above(this.wanted);
  }

  structures() {
    const { forest, reach } = this;
    const roots = forest.roots.filter((root) =>
      forest.under([root]).some((each) => reach.standings.has(each)),
    );
    const found = this.#siblings(roots, 0);
    for (const each of this.wanted)
      if (!this.#drawn.has(each)) found.push(this.#structure(each, 0));
    return found.length ? found : [h("p", "empty", "Nothing is allocated now.")];
  }

  summary() {
    const { memory, reach } = this;
    const blocks = [...reach.standings].filter(
      ([each, standing]) => memory.objects.region[each] === HEAP && standing !== "freed",
    );
    const bytes = blocks.reduce((sum, [each]) => sum + memory.size(each, reach.step), 0);
    const lost = blocks.filter(([, standing]) => standing === "lost").length;
    const facts = [counted(blocks.length, "block"), counted(bytes, "byte")];
    return blocks.length ? [...facts, ...(lost ? [`${grouped(lost)} lost`] : [])].join(", ") : "";
  }

  links() {
    const holders = [...this.#drawn].filter((each) => this.reach.standings.get(each) !== "freed");
    return holders.flatMap((each) => this.memory.links(each, this.reach.step));
  }

  /** @param {number[]} objects @param {number} depth */
  #siblings(objects, depth) {
    const isShown = (/** @type {number} */ index) =>
      depth < DEEPEST &&
      (!this.folds || index < FIRST_SIBLINGS || this.leading.has(objects[index]));
    return this.#folded(objects, isShown, (each) => this.#structure(each, depth), true);
  }

  /** Draws some of a row of objects, and a fold for each run of the others.
   * @param {number[]} objects @param {(index: number) => boolean} isShown
   * @param {(object: number) => HTMLElement} draw @param {boolean} withChildren */
  #folded(objects, isShown, draw, withChildren) {
    /** @type {HTMLElement[]} */
    const found = [];
    for (let index = 0, first = 0; index <= objects.length; index++) {
      if (index < objects.length && !isShown(index)) continue;
      const hidden = objects.slice(first, index);
      if (hidden.length) found.push(this.#fold(withChildren ? this.forest.under(hidden) : hidden));
      if (index < objects.length) found.push(draw(objects[index]));
      first = index + 1;
    }
    return found;
  }

  /** @param {number[]} hidden */
  #fold(hidden) {
    const onclick = () => {
      for (const each of hidden.slice(0, FIRST_SIBLINGS)) this.unfolded.add(each);
      this.parts.redraw();
    };
    const text = h("span", {}, `⋯ ${grouped(hidden.length)} more`);
    return h("button", { class: "folded", "data-first": hidden[0], onclick }, text);
  }

  /** @param {number} object @param {number} depth @returns {HTMLElement} */
  #structure(object, depth) {
    const { element, size } = this.memory.forms;
    const onward = this.memory
      .fields(this.memory.objects.form[object])
      .filter((field) => field.link === ONWARD);
    const isArray = onward.some(({ form }) => element[form] !== NONE && size[form] > 0);
    if (onward.length > 1 || isArray) return this.#tree(object, depth, 0);
    if (onward.length) return this.#list(object, depth);
    const owned = this.#owned(object, depth);
    if (!owned.length) return this.#place(object);
    return h("div", "holder", this.#place(object), h("div", "held", ...owned));
  }

  /** @param {number} head @param {number} depth */
  #list(head, depth) {
    const nodes = [head];
    for (const each of nodes) {
      for (const { target } of this.forest.children(each, ONWARD).slice(0, 1)) nodes.push(target);
    }
    const isNear = (/** @type {number} */ index) =>
      [index - 1, index, index + 1].some((near) => this.wanted.has(nodes[near]));
    const isShown = (/** @type {number} */ index) =>
      !this.folds || index < FIRST_NODES || index === nodes.length - 1 || isNear(index);
    return h(
      "div",
      "list",
      ...this.#folded(nodes, isShown, (each) => this.#node(each, depth), false),
    );
  }

  /** @param {number} object @param {number} depth @param {number} level @returns {HTMLElement} */
  #tree(object, depth, level) {
    const isShown = !this.folds || level < FIRST_LEVELS || this.leading.has(object);
    if (!isShown || level >= DEEPEST) return this.#fold(this.forest.under([object]));
    const node = this.#node(object, depth);
    const links = this.forest.children(object, ONWARD);
    const branches = links.map(({ target }) => this.#tree(target, depth, level + 1));
    if (links.length === 1) {
      // An only child still lies on its own side.
      const first = this.memory
        .fields(this.memory.objects.form[object])
        .find((field) => field.link === ONWARD);
      branches.splice(Number(first?.offset === links[0].offset), 0, h("div", "missing"));
    }
    return h("div", "tree", node, links.length > 0 && h("div", "branches", ...branches));
  }

  /** A node of a list or a tree has what it owns under it. @param {number} object @param {number} depth */
  #node(object, depth) {
    const place = this.#place(object);
    const owned = this.#owned(object, depth);
    return owned.length ? h("div", "node", place, h("div", "owned", ...owned)) : place;
  }

  /** @param {number} object @param {number} depth */
  #owned(object, depth) {
    const targets = this.forest.children(object, PLAIN).map(({ target }) => target);
    return this.#siblings(targets, depth + 1);
  }

  /** A box under its pointers. That of a block which is gone, or yet to come, only keeps its place.
   * @param {number} object */
  #place(object) {
    const { memory, parts, reach } = this;
    const { form, region, address, site, born } = memory.objects;
    const standing = reach.standings.get(object);
    if (standing) this.#drawn.add(object);
    const part = { object, offset: 0, form: form[object] };
    const [type, size] = [
      memory.run.text(memory.forms.type[part.form]),
      memory.size(object, reach.step),
    ];
    const where = memory.run.text(site[object]);
    const about = `${type} at ${hex(address[object])}, ${counted(size, "byte")}`;
    const fresh =
      region[object] === HEAP && born[object] > memory.run.moments.step[reach.moment - 1];
    const single = memory.forms.zero[part.form] > 0;
    const marks = { global: region[object] !== HEAP, fresh: fresh && standing, single };
    const box = h(
      "div",
      { class: classes(`object ${standing ?? ""}`, marks), "data-object": standing && object },
      h(
        "header",
        { title: where ? `${about}, allocated at ${where}` : about },
        h("code", {}, memory.name(object)),
        h(
          "span",
          "remark",
          REMARKS[standing ?? "live"] ||
            (single ? "" : marks.global ? "global" : `${grouped(size)} B`),
        ),
      ),
      ...(single ? parts.row(part, "") : parts.inside(part)),
    );
    return h("div", classes("place", { vacant: !standing }), this.#tags(object), box);
  }

  /** @param {number} object */
  #tags(object) {
    const names = (this.tags.get(object) ?? []).map(({ name, whose }) => ({
      text: whose ? `${whose}’s ${name}` : name,
      name,
      own: !whose,
    }));
    const shown = names
      .slice(0, MOST_TAGS)
      .map(({ text, name, own }) =>
        h("code", { class: classes("referrer", { own }), title: text }, name),
      );
    const rest = names.slice(MOST_TAGS).map(({ text }) => text);
    const title = rest.slice(0, MOST_BOXES).join("\n");
    return h(
      "div",
      "referrers",
      ...shown,
      rest.length > 0 && h("code", { class: "referrer", title }, `+${rest.length}`),
    );
  }
}
