// Which view is open. It lives in the address, so links, reloads and the back button work.

/** @import { Model } from "./api.js" */

/**
 * With no model, all models; with no key, that model's instances.
 * @typedef {Partial<Record<"model" | "key" | "span" | "search" | "state" | "sort" | "page", string>>} Route
 */

export const PAGE_SIZE = 50;
const GLANCE_SIZE = 5;
/** Among the filters it takes the place of a state, though an instance in any state can be so. */
export const NO_BETTER = "no_better";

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

/** @param {Model} model */
export function pagesOf(model) {
  return Math.max(1, Math.ceil(model.matching / PAGE_SIZE));
}

/**
 * The address of the view's data. It is relative, as all are, so that a proxy can serve the page under a path.
 * @param {Route} route
 */
export function source(route) {
  const { model, key, span, search, state, sort } = route;
  if (!model) return `api/models?limit=${GLANCE_SIZE}`;
  if (key !== undefined) return `api/instance?${encode({ model, key, span })}`;
  const offset = (pageOf(route) - 1) * PAGE_SIZE;
  const filter = state === NO_BETTER ? { no_better: "true" } : { state };
  return `api/models?${encode({ model, search, ...filter, sort, offset, limit: PAGE_SIZE })}`;
}
