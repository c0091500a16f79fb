/** The page of two builds, stepped together by source line. */

import { followAddress } from "page/address.js";
import { player, settings } from "page/controls.js";
import { grouped, h, pane, put, withCode } from "page/dom.js";
import { Homes } from "page/homes.js";
import { Run } from "page/run.js";
import { SourcePane } from "page/source.js";
import { Stack } from "page/stack.js";
import { load } from "page/unpack.js";

/** @import { DiffData } from "page/types" */

const ADVICE = "Both builds stand just after the highlighted line. Click a line to go there.";
const MOST_INSTRUCTIONS = 40;

/** @type {DiffData} */
const data = await load();
const { stops } = data;
const count = stops.sides.length;
let stop = 0;

/** One build's column. */
class Side {
  #instructions = h("div", { class: "scroll", tabindex: 0 });

  /** @param {number} index 0 or 1 */
  constructor(index) {
    this.run = new Run(data.runs[index]);
    this.moments = index ? stops.right : stops.left;
    this.bit = 1 << index;
    this.label = data.labels[index];
    this.stack = new Stack(this.run, null);
    this.element = pane("stack side", [this.label], this.stack.element);
    const heading = [this.label, h("span", "detail", "ran for this line")];
    this.listing = pane("listing", heading, this.#instructions);
  }

  /** Whether this build ran the line of a stop. @param {number} at */
  ran(at) {
    return (stops.sides[at] & this.bit) > 0;
  }

  show() {
    const { run } = this;
    const moment = this.moments[stop];
    this.stack.show(moment);
    this.element.dataset.step = String(run.moments.step[moment]);
    const first = Math.max(stop ? this.moments[stop - 1] + 1 : 0, moment - MOST_INSTRUCTIONS);
    const rows = [...run.moments.ran.subarray(first, moment + 1)]
      .filter((_, index) => !run.moments.between[first + index])
      .map((ran) => h("div", "row", h("code", {}, run.text(run.code.att[ran]))));
    const idle = h("div", "row empty", "nothing, at this point");
    put(this.#instructions, ...(this.ran(stop) ? rows : [idle]));
  }
}

const sides = [new Side(0), new Side(1)];
const homes = new Homes(sides);
const caption = h("div", { class: "caption", "aria-live": "polite" });
const source = new SourcePane((_, line) => {
  const later = Array.from({ length: count }, (_, i) => (stop + 1 + i) % count);
  const matches = (/** @type {number} */ at) => {
    const { run, moment } = leader(at);
    return run.code.line[run.moments.ran[moment]] === line;
  };
  go(later.find(matches) ?? stop);
});
const slider = h("input", {
  type: "range",
  max: count - 1,
  "aria-label": "Position in the run",
  oninput: () => go(slider.valueAsNumber),
});
const transport = player({
  step: (direction) => go(stop + direction),
  skip: (direction) => go(direction * count),
});

/** The build whose line a stop shows. @param {number} at */
function leader(at) {
  const side = sides[0].ran(at) ? sides[0] : sides[1];
  return { run: side.run, moment: side.moments[at] };
}

/** Returns whether it moved. @param {number} wanted */
function go(wanted) {
  const from = stop;
  stop = Math.min(Math.max(wanted, 0), count - 1);
  show();
  save({ stop: stop + 1 });
  return stop !== from;
}

function show() {
  const { run, moment } = leader(stop);
  const compared = data.functions[stops.function[stop]];
  put(
    caption,
    h(
      "p",
      "story",
      compared && h("code", "instruction", compared.name),
      h("span", "sentence", compared?.summary),
      h("span", "step", `${grouped(stop + 1)} of ${grouped(count)}`),
    ),
    h("div", "notices", ...data.notes.map((note) => h("p", "notice", ...withCode(note)))),
  );
  slider.valueAsNumber = stop;
  source.show(run, moment, false);
  for (const side of sides) side.show();
  homes.show(compared, stop);
  document.body.dataset.stop = String(stop + 1);
}

put(
  document.body,
  h(
    "header",
    "bar",
    h("h1", {}, data.title, h("span", "detail", data.labels.join(" against "))),
    transport.buttons,
    transport.playing,
    slider,
    settings(transport.shortcuts, ADVICE),
  ),
  caption,
  h(
    "main",
    "pair",
    ...[sides[0], homes, sides[1]].map((part) => part.element),
    sides[0].listing,
    source.element,
    sides[1].listing,
    homes.lines,
  ),
);

const save = followAddress((saved) => {
  stop = Math.min(Math.max(Math.floor(Number(saved.get("stop"))) || 1, 1), count) - 1;
  show();
});
addEventListener("resize", show);
