/** A scrolling list of equal rows, of which only those in sight exist. */

import { h, put, range } from "page/dom.js";

export class Rows {
  #sheet = h("div", "sheet");
  #probe = h("div", "row probe");
  #count = 0;
  #top = 0;
  /** @type {(index: number) => HTMLElement} */
  #draw = () => h("div");
  element = h("div", { class: "scroll", tabindex: 0 }, this.#probe, this.#sheet);

  /** @param {number} spare how many rows to draw beyond each edge */
  constructor(spare = 4) {
    this.spare = spare;
    this.element.addEventListener("scroll", () => {
      if (this.element.scrollTop !== this.#top) this.#paint(this.element.scrollTop);
    });
  }

  /** @param {number} count @param {(index: number) => HTMLElement} draw @param {number} focus */
  show(count, draw, focus) {
    [this.#count, this.#draw] = [count, draw];
    const [height, room] = [this.#height, this.element.clientHeight];
    const place = focus * height - this.element.scrollTop;
    const hidden = focus >= 0 && (place < height || place > room - 2.5 * height);
    const centred = Math.round(focus - room / height / 3) * height;
    const top = Math.min(hidden ? centred : this.element.scrollTop, count * height - room);
    this.#paint(Math.max(top, 0));
  }

  get #height() {
    return this.#probe.getBoundingClientRect().height || 1;
  }

  /** @param {number} top */
  #paint(top) {
    const [height, room] = [this.#height, this.element.clientHeight];
    const first = Math.max(Math.floor(top / height) - this.spare, 0);
    const end = Math.min(Math.ceil((top + room) / height) + this.spare, this.#count);
    this.#sheet.style.height = `${this.#count * height}px`;
    this.#sheet.style.paddingTop = `${first * height}px`;
    put(this.#sheet, ...range(first, end).map(this.#draw));
    if (this.element.scrollTop !== top) this.element.scrollTop = top;
    this.#top = this.element.scrollTop;
  }
}
