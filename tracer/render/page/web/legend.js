/** What the colours and marks mean. */

import { h } from "page/dom.js";

const SLOTS = {
  local: "A local variable",
  argument: "An argument or a parameter",
  return_address: "A return address",
  saved_register: "A saved register",
  canary: "The stack protector's canary",
  temporary: "A temporary",
  padding: "Padding",
  "local written": "Just written",
  "local stale": "Stale: this call has not written it",
  "local red": "In the red zone, below the stack pointer",
};

const OBJECTS = {
  global: "A global",
  live: "A block on the heap",
  freed: "A block that was freed",
  lost: "A block that nothing points to any more",
};

/** A button that opens the legend, and the legend. @param {{sp: string, fp: string}} arch */
export function legend({ sp, fp }) {
  const slot = (/** @type {string} */ kind) =>
    h("span", `sample ${kind}`, h("span", "slot", h("span", "value", "42")));
  const box = (/** @type {string} */ kind) =>
    h("div", `object ${kind}`, h("header", {}, h("code", {}, "name")));
  const entries = [
    ...Object.entries(SLOTS).map(([kind, meaning]) => [slot(kind), meaning]),
    [h("b", "pin", sp), "Where the stack pointer points"],
    [h("b", "pin fp", fp), "Where the frame pointer points"],
    [h("hr", "link"), "From a saved frame pointer to its frame"],
    [h("hr", "pointer"), "From a pointer to what it points to"],
    ...Object.entries(OBJECTS).map(([kind, meaning]) => [box(kind), meaning]),
    [h("code", "referrer own", "p"), "A variable of the running call that points to this box"],
    [h("code", "referrer", "p"), "One of a call that is waiting"],
    ["↳", "A call that was inlined"],
    ["▸", "The next line or instruction"],
  ];
  const list = entries.flatMap(([sample, meaning]) => [h("dt", {}, sample), h("dd", {}, meaning)]);
  return [
    h("button", { popovertarget: "legend" }, "Legend"),
    h("div", { id: "legend", popover: "" }, h("dl", {}, ...list)),
  ];
}
