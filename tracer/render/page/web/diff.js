/** The page of two builds, stepped together by source line. */

import { followAddress } from "page/address.js";
import { player, setTheme, settings, theme } from "page/controls.js";
import { grouped, h, pane, put, withCode } from "page/dom.js";
import { Homes } from "page/homes.js";
import { Run } from "page/run.js";
import { SourcePane } from "page/source.js";
import { Stack } from "page/stack.js";
import { read, unpack } from "page/unpack.js";

/** @import { DiffData } from "page/types" */

const ADVICE =
  "A yellow line has just run in both builds, in the same call and the same round of any loop. " +
  "A dashed one has run in one of them. Click a line to go there.";
/** What is known of a stop. lockstep.py has the same numbers. */
const [SHARED, TOGETHER, ALONE, UNKNOWN, END] = [0, 1, 2, 3, 4];
const MOST_INSTRUCTIONS = 40;

/** @type {DiffData} */
const data = await unpack(read());
const { stops } = data;
const count = stops.match.length;
let stop = 0;
let remark = "";

/** One build's column. */
class Side {
  #instructions = h("div", { class: "scroll", tabindex: 0 });

  /** @param {number} index 0 or 1 */
  constructor(index) {
    this.run = new Run(data.runs[index]);
    this.moments = index ? stops.right : stops.left;
    this.from = index ? stops.right_from : stops.left_from;
    this.label = data.labels[index];
    this.stack = new Stack(this.run, null);
    this.element = pane(
      "stack side",
      [h("span", "title", this.label), this.stack.depth],
      this.stack.element,
    );
    const heading = [this.label, h("span", "detail", "ran for this line")];
    this.listing = pane("listing", heading, this.#instructions);
  }

  /** Whether this build ran the line of a stop. @param {number} at */
  ran(at) {
    return this.from[at] >= 0;
  }

  /** Whether it ran a line at a stop. @param {number} at @param {string} file @param {number} line */
  ranLine(at, file, line) {
    const { code, moments, data } = this.run;
    const ran = moments.ran[this.moments[at]];
    const isOn = this.ran(at) && code.line[ran] === line;
    return isOn && this.run.text(data.files.name[code.file[ran]]) === file;
  }

  /** Whether it ever runs a line. @param {string} file @param {number} line */
  runsLine(file, line) {
    const { run } = this;
    return run.runsLine(
      run.data.files.name.findIndex((name) => run.text(name) === file),
      line,
    );
  }

  show() {
    const { run } = this;
    const moment = this.moments[stop];
    this.stack.show(moment);
    this.element.dataset.step = String(run.moments.step[moment]);
    const first = Math.max(this.from[stop], moment - MOST_INSTRUCTIONS);
    const { between, thread } = run.moments;
    const rows = [...run.moments.ran.subarray(first, moment + 1)]
      .filter((_, index) => !between[first + index] && thread[first + index] === thread[moment])
      .map((ran) => h("div", "row", h("code", {}, run.text(run.code.att[ran]))));
    const idle = h("div", "row empty", "nothing, at this point");
    put(this.#instructions, ...(this.ran(stop) ? rows : [idle]));
  }
}

const sides = [new Side(0), new Side(1)];
const homes = new Homes(sides);
const caption = h("div", { class: "caption", "aria-live": "polite" });
const source = new SourcePane(
  (run, file, line) => {
    const name = run.text(run.data.files.name[file]);
    const later = Array.from({ length: count }, (_, i) => (stop + 1 + i) % count);
    const found = later.find((at) => sides.some((side) => side.ranLine(at, name, line)));
    if (found !== undefined) return go(found, true);
    remark = `Line ${line} does not run in either build.`;
    show();
  },
  (run, file, line) =>
    sides.some((side) => side.runsLine(run.text(run.data.files.name[file]), line)),
);
const slider = h("input", {
  type: "range",
  max: count - 1,
  "aria-label": "Position in the run",
  oninput: () => go(slider.valueAsNumber),
});
const transport = player({
  step: (direction) => go(stop + direction),
  skip: (direction) => go(direction * count, true),
});

/** The build whose line a stop shows. @param {number} at */
function leader(at) {
  const side = sides[0].ran(at) ? sides[0] : sides[1];
  return { run: side.run, moment: side.moments[at] };
}

/** Returns whether it moved. @param {number} wanted */
function go(wanted, isJump = false) {
  const from = stop;
  stop = Math.min(Math.max(wanted, 0), count - 1);
  remark = "";
  show();
  save({ stop: stop + 1, theme: theme() }, isJump);
  return stop !== from;
}

/** How the builds stand to each other. */
function standing() {
  const [ahead, waiting] = sides[0].ran(stop) ? data.labels : data.labels.toReversed();
  return {
    [SHARED]: "Both builds ran this line, in the same call and round.",
    [TOGETHER]: "Both builds are at the same point of the same call, by different lines.",
    [ALONE]: `Only ${ahead} runs this line here; ${waiting} waits.`,
    [UNKNOWN]: `${ahead} ran this line. The same call or round in ${waiting} cannot be told.`,
    [END]: data.labels.map((label, side) => `${label}: ${data.endings[side]}`).join(" "),
  }[stops.match[stop]];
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
    h("p", "standing", remark || standing()),
    h("div", "notices", ...data.notes.map((note) => h("p", "notice", ...withCode(note)))),
  );
  slider.valueAsNumber = stop;
  source.show(run, moment, { alone: stops.match[stop] !== SHARED });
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
    settings(transport.shortcuts, ADVICE, () => go(stop)),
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

const save = followAddress((saved, isReturn) => {
  if (!isReturn) setTheme(saved.get("theme"));
  stop = Math.min(Math.max(Math.floor(Number(saved.get("stop"))) || 1, 1), count) - 1;
  if (isReturn) go(stop);
  else show();
});
addEventListener("resize", show);
