/** Stack depth over time, with a slider laid over it. */

import { counted, grouped, h, put, range, svg } from "page/dom.js";

/** @import { Run } from "page/run.js" */

const BARS = 1200;

export class Chart {
  #plot = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  #needle = h("div", "needle");
  #reading = h("span", "reading");
  /** @type {number | null | undefined} */
  #thread;

  /** @param {Run} run @param {(moment: number, isJump: boolean) => void} go */
  constructor(run, go) {
    this.run = run;
    let isDragged = false;
    this.slider = h("input", {
      type: "range",
      max: run.length - 1,
      "aria-label": "Position in the run",
      // A whole drag is one jump.
      oninput: () => {
        go(this.slider.valueAsNumber, !isDragged);
        isDragged = true;
      },
      onpointerdown: () => (isDragged = false),
    });
    const flags = run.data.marks
      .filter((mark) => mark.kind !== "end")
      .map((mark) => h("i", { class: `flag ${mark.kind}`, style: this.#left(mark.moment) }));
    const track = h("div", "track", this.#plot, ...flags, this.#needle, this.slider);
    this.element = h("footer", "pane chart", h("h2", {}, "Stack depth", this.#reading), track);
  }

  /** @param {number} moment @param {number | null} thread */
  show(moment, thread) {
    if (thread !== this.#thread) this.#draw(thread);
    const { depth, step } = this.run.moments;
    const position = `step ${grouped(step[moment])}`;
    const rank = `${grouped(moment + 1)} of ${grouped(this.run.length)}`;
    put(this.#reading, h("b", {}, counted(depth[moment], "byte")), h("span", {}, rank));
    this.#needle.setAttribute("style", this.#left(moment));
    this.slider.valueAsNumber = moment;
    this.slider.ariaValueText = position;
  }

  /** @param {number} moment */
  #left(moment) {
    return `left: ${(100 * (moment + 0.5)) / this.run.length}%`;
  }

  /** The bars hang from the top, as the stack does. @param {number | null} thread */
  #draw(thread) {
    this.#thread = thread;
    const { moments, length } = this.run;
    const bars = new Float64Array(Math.min(length, BARS));
    for (let moment = 0; moment < length; moment++) {
      const bar = Math.floor((moment * bars.length) / length);
      if (thread === null || moments.thread[moment] === thread) {
        bars[bar] = Math.max(bars[bar], moments.depth[moment]);
      }
    }
    const outline = range(0, bars.length).map((bar) => `V${bars[bar]}h1`);
    this.#plot.setAttribute("viewBox", `0 0 ${bars.length} ${Math.max(...bars, 1) * 1.08}`);
    put(this.#plot, svg("path", { d: `M0 0${outline.join("")}V0` }));
  }
}
