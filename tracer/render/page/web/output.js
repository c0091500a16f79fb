/** The pane of what the program has printed so far. */

import { classes, h, pane, put } from "page/dom.js";
import { search } from "page/run.js";

/** @import { Run } from "page/run.js" */

const MOST_CHARACTERS = 6000;
const MOST_PIECES = 150;

export class OutputPane {
  #text = h("pre", { class: "scroll", tabindex: 0 });
  element = pane("output", ["Output"], this.#text);

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.element.hidden = run.data.output.moment.length === 0;
  }

  /** @param {number} moment */
  show(moment) {
    const table = this.run.data.output;
    const pieces = [];
    let room = MOST_CHARACTERS;
    let row = search(0, table.moment.length, (i) => table.moment[i] > moment) - 1;
    for (; row >= 0 && room > 0 && pieces.length < MOST_PIECES; row--) {
      const text = this.run.text(table.text[row]);
      const marks = { changed: table.moment[row] === moment, error: table.descriptor[row] === 2 };
      pieces.push(h("span", classes("", marks), text.slice(-room)));
      room -= text.length;
    }
    const cut = (row >= 0 || room < 0) && h("span", "empty", "(step back for earlier output)\n");
    put(this.#text, cut, ...pieces.reverse());
    this.#text.scrollTop = this.#text.scrollHeight;
  }
}
