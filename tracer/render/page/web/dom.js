/** Builds elements. Strings become text nodes, so nothing from the program is ever markup. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes a string is the class
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** Replace an element's children. The focus stays on the one with the same `data-key`, or else
 * goes to their list.
 * @param {Element} element @param {Child[]} children */
export function put(element, ...children) {
  const focused = /** @type {HTMLElement?} */ (document.activeElement);
  const wasInside = element.contains(focused);
  element.replaceChildren(...present(children));
  if (!wasInside || focused === document.activeElement) return;
  const same = element.querySelector(`[data-key="${focused?.dataset.key}"]`);
  /** @type {HTMLElement?} */ (same ?? element.closest(".scroll"))?.focus({ preventScroll: true });
}

/** The attributes of a row that a click or the keyboard can choose. ↑ and ↓ go from row to row.
 * @param {string | number} key @param {() => unknown} onclick
 * @param {unknown} isCurrent whether Tab stops at it */
export function choosable(key, onclick, isCurrent = false) {
  return { "data-key": key, role: "button", tabindex: isCurrent ? 0 : -1, onclick };
}

/** The class `base`, and each name whose condition holds.
 * @param {string} base @param {Record<string, unknown>} conditions */
export function classes(base, conditions) {
  return [base, ...Object.keys(conditions).filter((name) => conditions[name])].join(" ");
}

/** A sentence in which code stands in backticks. @param {string} text */
export function withCode(text) {
  return text.split(/`([^`]*)`/).map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}

/** A titled box. @param {string} name @param {Child[]} heading @param {Child[]} body */
export function pane(name, heading, ...body) {
  return h("section", `pane ${name}`, h("h2", {}, ...heading), ...body);
}

/** Scroll `box` as little as shows `element` with some room. The window itself never moves.
 * @param {HTMLElement} box @param {Element | null} element */
export function reveal(box, element, room = 1.5) {
  if (!element) return;
  const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
  const margin = Math.min(room * inner.height, (outer.height - inner.height) / 2);
  box.scrollTop += Math.max(inner.bottom + margin - outer.bottom, 0);
  box.scrollTop -= Math.max(outer.top + margin - element.getBoundingClientRect().top, 0);
}

/** @param {number | bigint} value */
export const hex = (value, digits = 0) => `0x${value.toString(16).padStart(digits, "0")}`;

export const grouped = new Intl.NumberFormat("en").format;

/** `1 frame`, `1,200 frames`. @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} start @param {number} stop */
export const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);
