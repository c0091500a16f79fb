/** Keeps the position in the URL's fragment, so that a link, a reload or Back returns to it. */

const DELAY = 120; // Browsers limit how often the history may change.
const OWN = "tracer";

export const saved = () => new URLSearchParams(location.hash.slice(1));

/**
 * Calls `restore` now and whenever the reader changes the URL. Returns a function that saves.
 * @param {(saved: URLSearchParams, isReturn: boolean) => void} restore
 *   `isReturn` says that Back or Forward led here, which should change only the position.
 */
export function followAddress(restore) {
  let timer = 0;
  let waiting = "";
  const flush = () => {
    if (waiting) history.replaceState(OWN, "", waiting);
    timer = waiting ? setTimeout(flush, DELAY) : 0;
    waiting = "";
  };
  addEventListener("hashchange", () => {
    waiting = "";
    restore(saved(), history.state === OWN);
  });
  restore(saved(), false);
  return (/** @type {Record<string, string | number | false>} */ position, isJump = false) => {
    // Inline in a notebook, the page has no URL of its own.
    if (location.protocol === "about:") return;
    const pairs = Object.entries(position).filter(([, value]) => value !== false);
    const fragment = `#${pairs.map((pair) => pair.join("=")).join("&")}`;
    if (isJump && fragment !== (waiting || location.hash)) {
      history.replaceState(OWN, "", waiting || undefined);
      history.pushState(OWN, "", fragment);
      waiting = "";
    } else {
      waiting = fragment;
      if (!timer) flush();
    }
  };
}
