/** The call tree: all of a small one, and of a large one what is near the open calls. */

import { choosable, classes, counted, h, pane, put, reveal } from "page/dom.js";
import { NONE, search } from "page/run.js";

/** @import { Run } from "page/run.js" */

const SMALL_TREE = 120;
const LEVELS = 8;
const NEIGHBOURS = 3;
const DEEPEST_INDENT = 14;

export class CallsPane {
  #list = h("div", { class: "scroll", tabindex: 0 });
  /** Each call's first child and next sibling would need walking; these can be searched. */
  #byParent;
  element = pane("calls", ["Calls"], this.#list);

  /** @param {Run} run @param {(moment: number) => void} go */
  constructor(run, go) {
    this.run = run;
    this.go = go;
    const { parent } = run.calls;
    this.#byParent = Int32Array.from(parent.keys()).sort((a, b) => parent[a] - parent[b] || a - b);
  }

  /** @param {number} moment */
  show(moment) {
    const open = this.run.openCalls(moment);
    const whole = this.#byParent.length <= SMALL_TREE;
    const skipped = whole ? 0 : Math.max(open.length - LEVELS, 0);
    const path = open.slice(skipped);
    const rows = skipped ? [this.#gap(counted(skipped, "outer call"), 0)] : [];

    const visit = (/** @type {number} */ parent, /** @type {number} */ level) => {
      const children = this.#children(parent);
      const centre = path[level] ?? Number.POSITIVE_INFINITY;
      const { entered } = this.run.calls;
      const here = search(0, children.length, (i) => {
        return children[i] >= centre || entered[children[i]] > moment;
      });
      const first = whole ? 0 : Math.max(here - NEIGHBOURS, 0);
      const end = whole ? children.length : Math.min(here + NEIGHBOURS + 1, children.length);
      if (first) rows.push(this.#gap(counted(first, "earlier call"), level));
      for (const call of children.subarray(first, end)) {
        rows.push(this.#row(call, level, moment));
        if (whole || call === centre) visit(call, level + 1);
      }
      if (end < children.length) {
        rows.push(this.#gap(counted(children.length - end, "later call"), level));
      }
    };
    visit(open[skipped - 1] ?? NONE, 0);
    put(this.#list, ...rows);
    reveal(this.#list, this.#list.querySelector(".ran"));
  }

  /** @param {number} call */
  #children(call) {
    const [order, { parent }] = [this.#byParent, this.run.calls];
    const edge = (/** @type {number} */ key) =>
      search(0, order.length, (i) => parent[order[i]] >= key);
    return order.subarray(edge(call), edge(call + 1));
  }

  /** @param {number} call @param {number} level @param {number} moment */
  #row(call, level, moment) {
    const { run } = this;
    const { entered, left, result, user } = run.calls;
    const done = left[call] <= moment;
    const marks = {
      ran: call === run.moments.call[moment],
      future: entered[call] > moment,
      open: entered[call] <= moment && !done,
      library: !user[call],
    };
    const outcome = done ? run.text(result[call]) : "";
    return h(
      "div",
      {
        class: classes("row", marks),
        style: indent(level),
        ...choosable(call, () => this.go(entered[call]), marks.ran),
      },
      h("code", {}, marks.future ? run.text(run.calls.name[call]) : run.signature(call)),
      h("span", "result", outcome),
    );
  }

  /** @param {string} text @param {number} level */
  #gap(text, level) {
    return h("div", { class: "row empty", style: indent(level) }, `⋯ ${text}`);
  }
}

/** @param {number} level */
const indent = (level) => `--level: ${Math.min(level, DEEPEST_INDENT)}`;
