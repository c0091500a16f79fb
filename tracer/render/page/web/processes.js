/** Picks one of the processes that a page holds. Only that one's data is unpacked. */

import { saved } from "page/address.js";
import { h } from "page/dom.js";

/** @import { Process } from "page/types" */

// Inline in a notebook the page has no URL, but its frame's name outlasts a reload.
const isInline = location.protocol === "about:";

/** The one that the address asks for, or else the one that the page was made for.
 * @param {Process[]} processes */
export function wanted(processes) {
  const id = isInline ? window.name : saved().get("process");
  const held = processes.filter(({ run }) => run);
  return held.find((each) => each.id === id) ?? held.find(({ isFirst }) => isFirst) ?? held[0];
}

/** @param {Process[]} processes @param {Process} shown */
export function processPicker(processes, shown) {
  addEventListener("hashchange", () => wanted(processes) === shown || location.reload());
  const options = processes.map(({ id, name, run }) =>
    h(
      "option",
      { value: id, selected: id === shown.id, disabled: !run },
      `Process ${id}: ${name}${run ? "" : ` (needs --process ${id})`}`,
    ),
  );
  const onchange = () => {
    if (isInline) {
      window.name = picker.value;
      return location.reload();
    }
    const kept = saved();
    for (const name of ["step", "thread", "slot"]) kept.delete(name);
    kept.set("process", picker.value);
    location.hash = String(kept);
  };
  const attributes = { "aria-label": "Process", hidden: processes.length < 2, onchange };
  const picker = h("select", attributes, ...options);
  return picker;
}
