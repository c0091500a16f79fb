/** The controls that both pages share: stepping, playing, the theme and the keyboard. */

import { h, svg } from "page/dom.js";

/**
 * @typedef {object} Transport
 * @property {(direction: number) => boolean} step returns whether it moved
 * @property {(direction: number) => void} skip to the start or the end
 */
/** Keys as `KeyboardEvent.key` names them, with what they do. Shift makes the direction -1.
 * @typedef {[key: string, meaning: string, act: (direction: number) => unknown]} Shortcut */

const ICONS = {
  start: "M3 3h2v10H3zM13 3v10L6 8z",
  back: "M10.6 2.6 12 4 8 8l4 4-1.4 1.4L5.2 8z",
  forward: "M5.4 2.6 4 4l4 4-4 4 1.4 1.4L10.8 8z",
  end: "M11 3h2v10h-2zM3 3v10l7-5z",
  play: "M4 2.5v11L13.5 8z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  theme: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 3v10A5 5 0 0 1 8 3z",
};
const KEY_NAMES = new Map([
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  [" ", "Space"],
]);
const ROWS = " Tab goes to a pane; there, ↑ and ↓ go to a row, and Enter chooses it.";
const SPEEDS = [1, 2, 5, 20, 60];

/** @param {keyof typeof ICONS} name */
const icon = (name) =>
  svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name], "fill-rule": "evenodd" }));

/** @param {keyof typeof ICONS} name @param {string} title @param {() => unknown} onclick */
function iconButton(name, title, onclick) {
  return h("button", { class: `icon ${name}`, title, "aria-label": title, onclick }, icon(name));
}

/** Buttons of which one is pressed; `show` says which.
 * @template {string} Key
 * @param {string} label @param {Record<Key, string>} names @param {(key: Key) => void} onpick */
export function choice(label, names, onpick) {
  const keys = /** @type {Key[]} */ (Object.keys(names));
  const buttons = keys.map((key) => h("button", { onclick: () => onpick(key) }, names[key]));
  return {
    element: h("span", { class: "group", role: "group", "aria-label": label }, ...buttons),
    show(/** @type {Key} */ chosen) {
      for (const [i, button] of buttons.entries()) button.ariaPressed = String(keys[i] === chosen);
    },
  };
}

/** The buttons and keys that move through time. @param {Transport} transport */
export function player({ step, skip }) {
  let timer = 0;
  let heldUntil = 0;
  addEventListener("pointerdown", (event) => {
    const isInside = /** @type {Element} */ (event.target).closest("main");
    heldUntil = event.button === 0 && isInside ? Infinity : 0;
  });
  for (const type of ["click", "pointercancel", "blur"]) {
    addEventListener(type, () => (heldUntil = 0));
  }
  // A tap's click comes a little after its release.
  addEventListener("pointerup", () => (heldUntil = Math.min(heldUntil, performance.now() + 50)));
  const options = SPEEDS.map((n) => h("option", { value: n, selected: n === 2 }, `${n}/s`));
  const speed = h("select", { "aria-label": "Steps a second", title: "Speed" }, ...options);
  const play = iconButton("play", "Play or pause (Space)", toggle);

  function pause() {
    clearTimeout(timer);
    timer = 0;
    play.replaceChildren(icon("play"));
  }
  function tick() {
    // A click is lost if what was pressed is redrawn before the release.
    const isPressed = performance.now() < heldUntil;
    if (isPressed || step(1)) timer = setTimeout(tick, 1000 / Number(speed.value));
    else pause();
  }
  function toggle() {
    if (timer) return pause();
    play.replaceChildren(icon("pause"));
    if (!step(1)) skip(-1);
    timer = setTimeout(tick, 1000 / Number(speed.value));
  }
  /** @param {(direction: number) => unknown} move @param {number} direction */
  const byHand = (move, direction) => () => {
    pause();
    move(direction);
  };

  const buttons = h(
    "span",
    "group transport",
    iconButton("start", "To the start (Home)", byHand(skip, -1)),
    iconButton("back", "Step back (←)", byHand(step, -1)),
    iconButton("forward", "Step forward (→)", byHand(step, 1)),
    iconButton("end", "To the end (End)", byHand(skip, 1)),
  );
  /** @type {Shortcut[]} */
  const shortcuts = [
    ["ArrowRight", "Step forward", byHand(step, 1)],
    ["ArrowLeft", "Step back", byHand(step, -1)],
    ["Home", "To the start", byHand(skip, -1)],
    ["End", "To the end", byHand(skip, 1)],
    [" ", "Play or pause", toggle],
  ];
  return { buttons, playing: h("span", "group", play, speed), shortcuts };
}

/** The theme that the reader has chosen, if any. */
export const theme = () => document.documentElement.style.colorScheme || false;

/** @param {string | null} name */
export function setTheme(name) {
  document.documentElement.style.colorScheme = name === "dark" || name === "light" ? name : "";
}

/** In a list, ↑ and ↓ go from row to row, and Enter chooses. @param {KeyboardEvent} event */
function walkRows(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Enter" && target.matches("div[data-key]")) return target.click();
  const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const list = target.closest(".scroll");
  const rows = /** @type {HTMLElement[]} */ ([...(list?.querySelectorAll("[data-key]") ?? [])]);
  if (!direction || !rows.length) return;
  event.preventDefault();
  const at = rows.indexOf(target);
  (at < 0 ? (rows.find((row) => row.tabIndex === 0) ?? rows[0]) : rows[at + direction])?.focus();
}

/** Binds the keys. Returns the buttons for the theme and for help.
 * @param {Shortcut[]} own @param {string} advice @param {() => void} ontheme */
export function settings(own, advice, ontheme) {
  function switchTheme() {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    setTheme((theme() || preferred) === "dark" ? "light" : "dark");
    ontheme();
  }
  /** @type {Shortcut[]} */
  const shortcuts = [
    ...own,
    ["d", "Dark or light", switchTheme],
    ["?", "This help", () => help.togglePopover()],
  ];
  const entries = shortcuts.flatMap(([key, meaning]) => [
    h("dt", {}, h("kbd", {}, KEY_NAMES.get(key) ?? key.replace(/^./, (c) => c.toUpperCase()))),
    h("dd", {}, meaning),
  ]);
  const help = h(
    "div",
    { id: "help", popover: "" },
    h("dl", {}, ...entries),
    h("p", {}, advice, ROWS),
  );
  addEventListener("keydown", walkRows);
  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const typing = target.matches("input[type=number]");
    const pressing = event.key === " " && target.matches(":is(button, select):focus-visible");
    const found = shortcuts.find(([key]) => key.toLowerCase() === event.key.toLowerCase());
    if (!found || typing || pressing || event.ctrlKey || event.metaKey || event.altKey) return;
    // Escape also closes the help.
    if (event.key !== "Escape") event.preventDefault();
    found[2](event.shiftKey ? -1 : 1);
  });
  // After a click, Space should play, not press that button again.
  addEventListener("click", (event) => {
    if (event.detail) /** @type {Element} */ (event.target).closest("button")?.blur();
  });
  return h(
    "span",
    "group settings",
    iconButton("theme", "Dark or light (D)", switchTheme),
    h("button", { popovertarget: "help", title: "Keys (?)", "aria-label": "Help" }, "?"),
    help,
  );
}
