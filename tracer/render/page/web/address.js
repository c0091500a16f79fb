/** Keeps the position in the URL's fragment, so that a link or a reload returns to it. */

const DELAY = 120; // Browsers limit how often the history may change.

/**
 * Calls `restore` now and whenever the reader changes the URL. Returns a function that saves.
 * @param {(saved: URLSearchParams) => void} restore
 */
export function followAddress(restore) {
  let timer = 0;
  const read = () => restore(new URLSearchParams(location.hash.slice(1)));
  addEventListener("hashchange", read);
  read();
  return (/** @type {Record<string, string | number | false>} */ position) => {
    // Inline in a notebook, the page has no URL of its own.
    if (location.protocol === "about:") return;
    const pairs = Object.entries(position).filter(([, value]) => value !== false);
    const fragment = pairs.map((pair) => pair.join("=")).join("&");
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(null, "", `#${fragment}`), DELAY);
  };
}
