// Which view is open. It lives in the address, so links, reloads and the back button work.

/**
 * With no model, all models; with no key, that model's instances.
 * @typedef {{ model?: string, key?: string, search?: string, state?: string, sort?: string, page?: string }} Route
 */

export const PAGE_SIZE = 50;
const GLANCE_SIZE = 5;

/** @returns {Route} */
export function current() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Record<string, string | number | undefined>} parts */
function encode(parts) {
  const given = Object.entries(parts).filter(([name, value]) => value || (name === "key" && value === ""));
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** @param {Route} route */
export function link(route) {
  return `#${encode(route)}`;
}

/** @param {Route} route */
export function pageOf(route) {
  return Math.max(1, Math.floor(Number(route.page)) || 1);
}

/**
 * The address of the view's data.
 * @param {Route} route
 */
export function source(route) {
  const { model, key, search, state, sort } = route;
  if (!model) return `api/models?limit=${GLANCE_SIZE}`;
  if (key !== undefined) return `api/instance?${encode({ model, key })}`;
  const offset = (pageOf(route) - 1) * PAGE_SIZE;
  return `api/models?${encode({ model, search, state, sort, offset, limit: PAGE_SIZE })}`;
}
