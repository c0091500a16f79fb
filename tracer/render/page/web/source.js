/** The source pane. */

import { choosable, classes, h, pane } from "page/dom.js";
import { Rows } from "page/rows.js";
import { NONE } from "page/run.js";

/** @import { Run } from "page/run.js" */

const KEYWORDS =
  "auto bool break case catch char class const continue default do double else enum extern " +
  "float for goto if inline int long register return short signed sizeof static struct switch " +
  "throw try typedef union unsigned void volatile while";
const COMMENT = /\/\*[\s\S]*?(?:\*\/|$)|\/\/.*|(?<!\S)# .*/;
const STRING = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){1,4}'/;
const KEYWORD = new RegExp(`\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b|#[a-z]+`);
const TOKEN = new RegExp(`(${COMMENT.source})|(${STRING.source})|(${KEYWORD.source})`);
const TONES = ["", "comment", "string", "keyword"];

/** A file's lines, each as pieces of text with their tones. @param {string} text */
function highlight(text) {
  /** @type {[string, string][][]} */
  const lines = [[]];
  text.split(TOKEN).forEach((piece, index) => {
    piece?.split("\n").forEach((part, number) => {
      if (number) lines.push([]);
      if (part) lines[lines.length - 1].push([TONES[index % TONES.length], part]);
    });
  });
  return lines;
}

export class SourcePane {
  #name = h("span", "detail");
  #rows = new Rows();
  /** @type {Map<Run, ReturnType<typeof highlight>[]>} */
  #files = new Map();
  element = pane("source", ["Source", this.#name], this.#rows.element);

  /** @param {(run: Run, file: number, line: number) => void} onpick
   * @param {(run: Run, file: number, line: number) => boolean} runs whether a line ever does */
  constructor(onpick, runs = (run, file, line) => run.runsLine(file, line)) {
    this.onpick = onpick;
    this.runs = runs;
  }

  /** @param {Run} run @param {number} moment
   * @param {{ahead?: boolean, alone?: boolean}} options whether to mark the next line; and whether
   *   only one of two builds has run the current one */
  show(run, moment, { ahead, alone }) {
    const { file, line } = run.code;
    const [ran, next] = [run.moments.ran[moment], ahead ? run.moments.next[moment] : NONE];
    const anchor = run.anchor(moment);
    const shown = anchor === NONE ? NONE : file[anchor];
    const lines = this.#lines(run, shown);
    this.#name.textContent = shown === NONE ? "" : run.text(run.data.files.name[shown]);
    if (!lines) {
      const why = shown === NONE ? "This code was built without -g." : "The file was not found.";
      this.#rows.show(1, () => h("div", "row empty", why), 0);
      return;
    }
    const [current, coming] = [ran, next].map((at) => (file[at] === shown ? line[at] : 0));
    const pick = (/** @type {number} */ number) =>
      getSelection()?.isCollapsed && this.onpick(run, shown, number);
    const draw = (/** @type {number} */ index) =>
      h(
        "div",
        {
          class: classes("row", {
            [alone ? "alone" : "ran"]: index + 1 === current,
            next: index + 1 === coming,
            idle: !this.runs(run, shown, index + 1),
          }),
          ...choosable(index, () => pick(index + 1), index + 1 === line[anchor]),
        },
        h("span", "number", String(index + 1)),
        h("code", {}, ...lines[index].map(([tone, text]) => (tone ? h("span", tone, text) : text))),
      );
    this.#rows.show(lines.length, draw, line[anchor] - 1);
  }

  /** @param {Run} run @param {number} file */
  #lines(run, file) {
    const known = this.#files.get(run) ?? [];
    this.#files.set(run, known);
    const text = file === NONE || known[file] ? "" : run.text(run.data.files.text[file]);
    if (text) known[file] = highlight(text);
    return known[file];
  }
}
