/** Decides which object is drawn after, under or beside which. */

import { HEAP, ONWARD, PLAIN } from "page/memory.js";
import { search } from "page/run.js";

/** @import { Link, Memory } from "page/memory.js" */

/** Up to so many blocks, those that are gone or yet to come keep their places. */
const MOST_PLACES = 32;

export class Forest {
  /** The link by which each object hangs from another. @type {Map<number, Link>} */
  parents = new Map();
  /** @type {Map<number, Link[]>} */
  #children = new Map();
  /** @type {Map<number, number>} */
  #groups = new Map();

  /**
   * Nothing moves between two relinks, since the places are those that hold just before the next.
   * @param {Memory} memory @param {number} step @param {number[]} shown
   */
  constructor(memory, step, shown) {
    const { relinks, objects } = memory;
    const next = search(0, relinks.length, (i) => relinks[i] > step);
    const [from, until] = [relinks[next - 1] ?? 0, relinks[next] ?? Infinity];
    const passing = memory.outside.filter(
      (each) =>
        objects.region[each] === HEAP && objects.born[each] < until && objects.freed[each] > from,
    );
    const keepsPlaces = passing.length <= MOST_PLACES;
    const nodes = new Set([...shown, ...(keepsPlaces ? passing : [])].sort((a, b) => a - b));
    const links = [...nodes]
      .flatMap((each) => memory.links(each, keepsPlaces ? until - 1 : step, keepsPlaces))
      .filter(({ target }) => nodes.has(target));
    for (const role of [ONWARD, PLAIN]) {
      for (const link of links) if (link.role === role) this.#hang(link);
    }
    this.roots = [...nodes].filter((each) => !this.parents.has(each));
  }

  /** @param {number} object @param {number} role */
  children(object, role) {
    return (this.#children.get(object) ?? []).filter((link) => link.role === role);
  }

  /** Some objects and all that hang from them. @param {number[]} objects */
  under(objects) {
    const found = [...objects];
    for (const each of found) {
      for (const { target } of this.#children.get(each) ?? []) found.push(target);
    }
    return found;
  }

  /** Some objects and all that they hang from. @param {Iterable<number>} objects */
  above(objects) {
    const found = new Set(objects);
    for (const each of found) found.add(this.parents.get(each)?.object ?? each);
    return found;
  }

  /** @param {Link} link */
  #hang(link) {
    const [upper, lower] = [this.#group(link.object), this.#group(link.target)];
    if (this.parents.has(link.target) || upper === lower) return;
    this.#groups.set(lower, upper);
    this.parents.set(link.target, link);
    if (!this.#children.has(link.object)) this.#children.set(link.object, []);
    this.#children.get(link.object)?.push(link);
  }

  /** One object stands for all that are joined, so that no ring closes. @param {number} object */
  #group(object) {
    const path = [object];
    for (const each of path) if (this.#groups.has(each)) path.push(this.#groups.get(each) ?? 0);
    const top = path.pop() ?? object;
    for (const each of path) this.#groups.set(each, top);
    return top;
  }
}
