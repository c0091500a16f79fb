/** Draws arrows between rows, in the margin to their right. */

import { put, svg } from "page/dom.js";

/** @typedef {{from: HTMLElement, to: HTMLElement, kind: string}} Arrow */

const LANES = 4;

/** @param {HTMLElement} row */
const middle = (row) => row.offsetTop + row.offsetHeight / 2;

/** @param {SVGSVGElement} margin @param {Arrow[]} arrows */
export function drawArrows(margin, arrows) {
  const gap = margin.clientWidth / (LANES + 1.6);
  // An arrow leaves above the middle of a row and arrives below it, so that a chain stays apart.
  const spans = arrows.map(({ from, to, kind }) => {
    const shift = (middle(from) > middle(to) ? 1 : -1) * 0.17 * from.offsetHeight;
    const [start, end] = [middle(from) - shift, middle(to) + shift];
    return { start, end, kind, top: Math.min(start, end), bottom: Math.max(start, end), lane: 0 };
  });
  spans.sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  const shapes = spans.map((span, index) => {
    const crossed = spans.slice(0, index).filter((s) => s.top < span.bottom && span.top < s.bottom);
    while (span.lane < LANES - 1 && crossed.some((s) => s.lane === span.lane)) span.lane++;
    const { start, end, kind } = span;
    const x = gap * (span.lane + 2.2);
    const turn = Math.sign(end - start) * Math.min(gap, Math.abs(end - start) / 2);
    const line = `M3 ${start}H${x - gap}Q${x} ${start} ${x} ${start + turn}V${end - turn}`;
    return svg(
      "g",
      `arrow ${kind}`,
      svg("path", { class: "line", d: `${line}Q${x} ${end} ${x - gap} ${end}H7` }),
      svg("circle", { cx: 3, cy: start, r: 2.5 }),
      svg("path", { d: `M1 ${end}l8 -4v8z` }),
    );
  });
  put(margin, ...shapes);
}
