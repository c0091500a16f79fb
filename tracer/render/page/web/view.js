/** The page of one run. */

import { followAddress } from "page/address.js";
import { CallsPane } from "page/calls.js";
import { Chart } from "page/chart.js";
import { CodePane } from "page/code.js";
import { choice, player, setTheme, settings, theme } from "page/controls.js";
import { Cursor, UNITS } from "page/cursor.js";
import { grouped, h, hex, pane, put, withCode } from "page/dom.js";
import { Inspector } from "page/inspector.js";
import { legend } from "page/legend.js";
import { Memory } from "page/memory.js";
import { ObjectsPane } from "page/objects.js";
import { OutputPane } from "page/output.js";
import { Parts } from "page/parts.js";
import { processPicker, wanted } from "page/processes.js";
import { RegistersPane } from "page/registers.js";
import { Run } from "page/run.js";
import { SourcePane } from "page/source.js";
import { Stack } from "page/stack.js";
import { read, unpack } from "page/unpack.js";
import { PartInspector } from "page/writes.js";

/** @import { Shortcut } from "page/controls.js" */
/** @import { Unit } from "page/cursor.js" */
/** @import { Cell, Mark, Process } from "page/types" */

const ADVICE =
  "Shift reverses I, W, L, C, O and F. Click a slot to see who wrote it, and a line, an " +
  "instruction or a call to go there. The highlighted instruction has just run; ▸ marks the next.";

/** @type {Process[]} */
const processes = read();
const process = wanted(processes);
const run = new Run(await unpack(process.run));
const { moments, code } = run;
const { marks } = run.data;
const cursor = new Cursor(run);

const source = new SourcePane((_, file, line) => cursor.seekLine(file, line));
const syntaxes = choice("Syntax", { att: "AT&T", intel: "Intel" }, (syntax) =>
  cursor.choose({ syntax }),
);
const disassembly = new CodePane(
  run,
  (instruction) => cursor.seekInstruction(instruction),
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
const chart = new Chart(run, (moment, isJump) => cursor.goNear(moment, isJump));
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
  const row = inspector.element.contains(document.activeElement) && stack.selected?.address;
  stack.selected = cell;
  parts.selected = null;
  cursor.onchange(false);
  if (row) (stack.rowAt(row) ?? stack.element).focus();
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

/** What a finding's bytes held before and after. @param {Mark} mark */
const change = (mark) => mark.change && h("code", "change", mark.change);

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
      h(
        "p",
        `notice ${mark.kind}`,
        h("b", {}, mark.name),
        " ",
        ...withCode(mark.text),
        change(mark),
      ),
    );
  if (cursor.remark) notices.push(h("p", "notice remark", cursor.remark));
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
  source.show(run, moment, { ahead: true });
  disassembly.show(moment, syntax);
  registers.revealChange();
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
    processPicker(processes, process),
    threads,
    settings(shortcuts, ADVICE, () => cursor.onchange(false)),
  ),
  caption,
  h(
    "main",
    "run",
    h("div", "column", source.element, disassembly.element),
    pane(
      "stack",
      [
        "Stack",
        threadName,
        h("span", "hint", "high addresses on top; it grows down"),
        stack.depth,
        ...legend(run.arch),
      ],
      stack.element,
      inspector.element,
      partInspector.element,
    ),
    objects.element,
    h("div", "column", registers.element, calls.element, output.element),
  ),
  chart.element,
);

const save = followAddress((saved, isReturn) => {
  const moment = run.momentOf(Number(saved.get("step")) || 0);
  // A signal or a switch of threads shares its step with the instruction before it.
  const earlier = moment - Math.floor(Number(saved.get("back")));
  cursor.moment = moments.step[earlier] === moments.step[moment] ? earlier : moment;
  cursor.thread = saved.has("thread") ? moments.thread[cursor.moment] : null;
  cursor.remark = "";
  if (isReturn) return wanted(processes) === process && cursor.onchange(false);
  const unit = saved.get("unit") ?? "";
  const [call, address] = (saved.get("slot") ?? "").split("_").map(Number);
  cursor.unit = /** @type {Unit} */ (Object.hasOwn(UNITS, unit) ? unit : "instruction");
  cursor.syntax = saved.get("syntax") === "intel" ? "intel" : "att";
  stack.selected = address ? run.firstVersion(call, address) : null;
  setTheme(saved.get("theme"));
  show();
});
cursor.onchange = (/** @type {boolean} */ isJump) => {
  show();
  const { moment, thread, syntax, unit } = cursor;
  const [step, slot] = [moments.step[moment], stack.selected];
  /** @type {Parameters<typeof save>[0]} */
  const position = {
    process: processes.length > 1 && process.id,
    step,
    back: run.momentOf(step) - moment || false,
    thread: thread ?? false,
    syntax: syntax !== "att" && syntax,
    unit: unit !== "instruction" && unit,
    slot: slot ? `${slot.call}_${hex(slot.address)}` : false,
    theme: theme(),
  };
  save(position, isJump);
};
addEventListener("resize", show);
