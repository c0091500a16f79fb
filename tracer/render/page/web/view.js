/** The page of one run. */

import { followAddress } from "page/address.js";
import { CallsPane } from "page/calls.js";
import { Chart } from "page/chart.js";
import { CodePane } from "page/code.js";
import { choice, player, settings } from "page/controls.js";
import { Cursor, UNITS } from "page/cursor.js";
import { grouped, h, pane, put, withCode } from "page/dom.js";
import { Inspector } from "page/inspector.js";
import { Memory } from "page/memory.js";
import { ObjectsPane } from "page/objects.js";
import { OutputPane } from "page/output.js";
import { Parts } from "page/parts.js";
import { RegistersPane } from "page/registers.js";
import { Run } from "page/run.js";
import { SourcePane } from "page/source.js";
import { Stack } from "page/stack.js";
import { load } from "page/unpack.js";
import { PartInspector } from "page/writes.js";

/** @import { Shortcut } from "page/controls.js" */
/** @import { Cell, Mark } from "page/types" */

const ADVICE =
  "Shift reverses I, W, L, C, O and F. Click a slot to see who wrote it, and a line, an " +
  "instruction or a call to go there. The highlighted instruction has just run; ▸ marks the next.";

const run = new Run(await load());
const { moments, code } = run;
const { marks } = run.data;
const cursor = new Cursor(run);

const source = new SourcePane((file, line) =>
  cursor.seek((moment) => {
    const ran = moments.ran[moment];
    return (
      code.line[ran] === line && code.file[ran] === file && !!(moments.stops[moment] & UNITS.line)
    );
  }),
);
const syntaxes = choice("Syntax", { att: "AT&T", intel: "Intel" }, (syntax) =>
  cursor.choose({ syntax }),
);
const disassembly = new CodePane(
  run,
  (instruction) => cursor.seek((moment) => moments.ran[moment] === instruction),
  syntaxes.element,
);
const stack = new Stack(run, select);
const inspector = new Inspector(cursor, () => select(null));
const parts = new Parts(new Memory(run), show);
stack.parts = parts;
const objects = new ObjectsPane(parts);
const partInspector = new PartInspector(cursor, parts);
const registers = new RegistersPane(run);
const calls = new CallsPane(run, (moment) => cursor.go(moment));
const output = new OutputPane(run);
const chart = new Chart(run, (moment) => cursor.goNear(moment));
const caption = h("div", { class: "caption", "aria-live": "polite" });
const threadName = h("span", "detail");

const units = choice(
  "Step by",
  { instruction: "Instruction", write: "Write", line: "Line", call: "Call" },
  (unit) => cursor.choose({ unit }),
);
const transport = player({
  step: (direction) => cursor.step(direction),
  skip: (direction) => cursor.goNear(direction > 0 ? run.length - 1 : 0),
});
const threads = h(
  "select",
  {
    "aria-label": "Thread",
    hidden: run.threads.length < 2,
    onchange: () => cursor.pick(threads.value ? Number(threads.value) : null),
  },
  h("option", { value: "" }, "All threads"),
  ...run.threads.map((thread) => h("option", { value: thread }, `Thread ${thread}`)),
);

/** @param {Cell | null} cell */
function select(cell) {
  const focused = document.activeElement?.matches(".cell");
  stack.selected = cell;
  parts.selected = null;
  show();
  if (focused) /** @type {HTMLElement?} */ (document.querySelector(".cell.selected"))?.focus();
}

/** Go to the next mark of a kind, round and round. @param {Mark["kind"]} kind */
function jump(kind, direction = 1) {
  const all = marks.filter((mark) => mark.kind === kind).map((mark) => mark.moment);
  if (direction < 0) all.reverse();
  if (all.length)
    cursor.go(all.find((moment) => (moment - cursor.moment) * direction > 0) ?? all[0]);
}

/** @param {Mark["kind"]} kind @param {string} name */
function jumpButton(kind, name) {
  const count = marks.filter((mark) => mark.kind === kind).length;
  const text = count > 1 && kind === "finding" ? `${name} (${count})` : name;
  return count > 0 && h("button", { onclick: () => jump(kind) }, h("i", `flag ${kind}`), text);
}

function showCaption() {
  const { moment, syntax } = cursor;
  const ran = moments.ran[moment];
  const effect = run.effect(moment) || registers.changes(moment);
  const here = marks.filter((mark) => mark.moment === moment);
  // The peak goes beside the sentence, so that the panes do not jump as one steps over it.
  const peak = here.find((mark) => mark.kind === "peak");
  const notices = here
    .filter((mark) => mark.kind !== "peak")
    .map((mark) =>
      h("p", `notice ${mark.kind}`, h("b", {}, mark.name), " ", ...withCode(mark.text)),
    );
  put(
    caption,
    h(
      "p",
      "story",
      !moments.between[moment] && h("code", "instruction", run.text(code[syntax][ran])),
      h("span", "sentence", run.text(moments.sentence[moment])),
      effect && h("code", "effect", effect),
      h("span", "step", `step ${grouped(moments.step[moment])}`, peak && h("b", {}, peak.text)),
    ),
    h("div", "notices", ...notices),
  );
}

function show() {
  const { moment, syntax, thread } = cursor;
  showCaption();
  units.show(cursor.unit);
  syntaxes.show(syntax);
  threads.value = String(thread ?? "");
  threadName.textContent = run.threads.length > 1 ? `of thread ${moments.thread[moment]}` : "";
  inspector.show(stack.selected);
  registers.show(moment);
  chart.show(moment, thread);
  output.show(moment);
  calls.show(moment);
  parts.moveTo(moment);
  partInspector.show();
  stack.show(moment);
  objects.show(moment);
  source.show(run, moment, true);
  disassembly.show(moment, syntax);
  document.body.dataset.step = String(moments.step[moment]);
}

/** @type {Shortcut[]} */
const shortcuts = [
  ...transport.shortcuts,
  ["i", "Next instruction", (direction) => cursor.step(direction, "instruction")],
  ["w", "Next write", (direction) => cursor.step(direction, "write")],
  ["l", "Next line", (direction) => cursor.step(direction, "line")],
  ["c", "Next call or return", (direction) => cursor.step(direction, "call")],
  ["o", "Out of this call", (direction) => cursor.stepOut(direction)],
  ["p", "To the peak", () => jump("peak")],
  ["f", "To the next finding", (direction) => jump("finding", direction)],
  [
    "s",
    "AT&T or Intel",
    () => cursor.choose({ syntax: cursor.syntax === "att" ? "intel" : "att" }),
  ],
  ["Escape", "Close the slot", () => select(null)],
];

put(
  document.body,
  h(
    "header",
    "bar",
    h("h1", {}, run.data.title, h("span", "detail", run.data.subtitle)),
    transport.buttons,
    units.element,
    transport.playing,
    h(
      "span",
      "group",
      jumpButton("peak", "Peak"),
      jumpButton("finding", "Finding"),
      jumpButton("crash", "Crash"),
    ),
    threads,
    settings(shortcuts, ADVICE),
  ),
  caption,
  h(
    "main",
    "run",
    h("div", "column", source.element, disassembly.element),
    pane(
      "stack",
      ["Stack", threadName, h("span", "hint", "high addresses on top; it grows down")],
      stack.element,
      inspector.element,
      partInspector.element,
    ),
    objects.element,
    h("div", "column", registers.element, calls.element, output.element),
  ),
  chart.element,
);

const save = followAddress((saved) => {
  const moment = run.momentOf(Number(saved.get("step")) || 0);
  cursor.thread = saved.has("thread") ? moments.thread[moment] : null;
  cursor.syntax = saved.get("syntax") === "intel" ? "intel" : "att";
  cursor.moment = moment;
  show();
});
cursor.onchange = () => {
  show();
  const { moment, thread, syntax } = cursor;
  save({ step: moments.step[moment], thread: thread ?? false, syntax: syntax !== "att" && syntax });
};
addEventListener("resize", show);
