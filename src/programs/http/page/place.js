// Where the reader was in each entry of the browser's history. The browser cannot go back there by itself, since
// the view is drawn only once its data has come.

history.scrollRestoration = "manual";

/** The entry whose view is drawn. @type {string | undefined} */
let drawn;

function remember() {
  if (drawn === undefined || history.state !== drawn) return;
  const href = document.activeElement?.getAttribute("href");
  const open = [...document.querySelectorAll("details[id][open]")].map(({ id }) => id);
  sessionStorage.setItem(drawn, JSON.stringify({ top: scrollY, href, open }));
}

for (const type of ["scroll", "click", "toggle", "pagehide"]) addEventListener(type, remember, true);

/**
 * To be called when a view has been drawn.
 * @returns {boolean} whether the reader has come back to it, and is now where they were
 */
export function arrive() {
  if (history.state === drawn) return false;
  if (typeof history.state !== "string") history.replaceState(`place ${Math.random()}`, "");
  drawn = String(history.state);
  const place = JSON.parse(sessionStorage.getItem(drawn) ?? "null");
  if (!place) return false;
  for (const id of place.open) document.getElementById(id)?.setAttribute("open", "");
  const links = [...document.querySelectorAll("main a")];
  const followed = links.find((one) => one.getAttribute("href") === place.href);
  /** @type {HTMLElement | undefined} */ (followed)?.focus({ preventScroll: true });
  scrollTo(0, place.top);
  return true;
}
