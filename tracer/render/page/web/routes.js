/** Draws the arrows between objects, along the gaps that their boxes leave. */

import { put, svg } from "page/dom.js";

/** @typedef {{from: Element, to: Element, row: Element | null, kind: string}} Route */
/** @typedef {[number, number]} Point */

/** @param {SVGSVGElement} canvas @param {Route[]} routes */
export function drawRoutes(canvas, routes) {
  const origin = canvas.getBoundingClientRect();
  const unit = Number.parseFloat(getComputedStyle(canvas).fontSize);
  const shapes = routes.map((route) => {
    /** @type {Point[]} */
    const points = pointsOf(route, unit).map(([x, y]) => [x - origin.left, y - origin.top]);
    const [[x0, y0], [x1, y1], [x2, y2]] = [points[0], ...points.slice(-2)];
    const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    return svg(
      "g",
      `route ${route.kind}`,
      svg("path", { class: "line", d: rounded(points, unit / 2) }),
      svg("circle", { cx: x0, cy: y0, r: unit / 5 }),
      svg("path", {
        d: "M0 0l-8 -4v8z",
        transform: `translate(${x2} ${y2}) rotate(${angle}) scale(${unit / 14})`,
      }),
    );
  });
  put(canvas, ...shapes);
}

/** @param {Route} route @param {number} unit @returns {Point[]} */
function pointsOf({ from, to, row }, unit) {
  const source = (from.closest(".object") ?? from).getBoundingClientRect();
  const target = to.getBoundingClientRect();
  const [y, entry] = [middle(from), middle(row ?? to.firstElementChild ?? to)];
  const [left, right] = [source.left - 0.6 * unit, source.right + 0.6 * unit];
  const before = target.left - 0.9 * unit;
  const isUnder = target.top > source.bottom;
  const end = target.right - 1.2 * unit;
  if (isUnder && from.matches(".tree > .place .onward, .tree > .node > .place .onward")) {
    const { left, width, bottom } = from.getBoundingClientRect();
    const lane = target.top - 1.75 * unit;
    return [
      [left + width / 2, bottom],
      [left + width / 2, lane],
      [end, lane],
      [end, target.top],
    ];
  }
  if (target.left > right) {
    // Of several arrows from one box, those that go further turn sooner, so that none cross.
    const share = (y - source.top) / source.height;
    const turn = before - Math.min(before - right, 2 * unit) * (entry > y ? share : 1 - share);
    return [
      [source.right, y],
      [turn, y],
      [turn, entry],
      [target.left, entry],
    ];
  }
  if (isUnder && to.closest(".owned")?.parentElement?.contains(from)) {
    const side = source.left - 0.45 * unit;
    return [
      [source.left, y],
      [side, y],
      [side, entry],
      [target.left, entry],
    ];
  }
  if (target.right < left && target.top < y && y < target.bottom)
    return [
      [source.left, y],
      [target.right, y],
    ];
  // The way leads along the gap above the target's row, or below it if that comes sooner.
  const lane = target.top > source.bottom ? target.top - 1.75 * unit : target.bottom + 0.45 * unit;
  return [
    [source.right, y],
    [right, y],
    [right, lane],
    [before, lane],
    [before, entry],
    [target.left, entry],
  ];
}

/** @param {Element} element */
function middle(element) {
  const { top, height } = element.getBoundingClientRect();
  return top + height / 2;
}

/** @param {Point[]} points @param {number} radius */
function rounded(points, radius) {
  /** @param {Point} corner @param {Point} other */
  const towards = ([x, y], [toX, toY]) => {
    const length = Math.hypot(toX - x, toY - y) || 1;
    const share = Math.min(radius / length, 0.5);
    return `${x + (toX - x) * share} ${y + (toY - y) * share}`;
  };
  const corners = points.slice(1, -1).map((corner, index) => {
    const [before, after] = [points[index], points[index + 2]];
    return `L${towards(corner, before)}Q${corner.join(" ")} ${towards(corner, after)}`;
  });
  return `M${points[0].join(" ")}${corners.join("")}L${points.at(-1)?.join(" ")}`;
}
