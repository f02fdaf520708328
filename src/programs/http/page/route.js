// Which view is open. It lives in the address, so links, reloads and the back button work.

import { reload } from "./dom.js";

/** @import { Model } from "./api.js" */

/**
 * With no model, all models; with no key, that model's instances. `from` and `to` are a zoom, in milliseconds.
 * `alarms` filters those, and `edit` opens a model's table, or an empty one.
 * @typedef {"model" | "key" | "span" | "from" | "to" | "search" | "state" | "sort" | "page" | "alarms" | "edit"} Part
 * @typedef {Partial<Record<Part, string>>} Route
 */

export const PAGE_SIZE = 50;
const GLANCE_SIZE = 5;
/** Among the filters they take the place of a state, though an instance in any state can be so. */
export const [NO_BETTER, IN_ALARM] = /** @type {const} */ (["no_better", "in_alarm"]);

/** What a part may be. One that is anything else is left at its default. @type {Record<string, RegExp>} */
const FORMS = {
  span: /^(day|week|month)$/,
  state: /^(waiting|warming_up|predicting|stale|no_better|in_alarm)$/,
  sort: /^(error|fleet|silence)$/,
  page: /^\d{1,9}$/,
  from: /^\d{1,14}$/,
  to: /^\d{1,14}$/,
};

/** @returns {Route} */
export function current() {
  const parts = [...new URLSearchParams(location.hash.slice(1))];
  const isRight = (/** @type {string[]} */ [name, value]) => !Object.hasOwn(FORMS, name) || FORMS[name].test(value);
  return Object.fromEntries(parts.filter(isRight));
}

/** @param {Record<string, string | number | undefined>} parts */
function encode(parts) {
  const mayBeEmpty = ["key", "edit"];
  const given = Object.entries(parts).filter(([name, value]) => value || (value === "" && mayBeEmpty.includes(name)));
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * Changes the view in a way that the back button need not undo.
 * @param {Route} change
 */
export function amend(change) {
  history.replaceState(history.state, "", link({ ...current(), ...change }));
  reload();
}

/**
 * @param {Route} route
 * @returns {[number, number] | undefined}
 */
export function zoomOf({ from, to }) {
  return Number(from) < Number(to) ? [Number(from), Number(to)] : undefined;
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
  const { model, key, span, search, state, sort, alarms, edit } = route;
  if (edit !== undefined) return "api/models?limit=0";
  if (!model) return `api/models?${encode({ limit: GLANCE_SIZE, alarms })}`;
  const [from, to] = zoomOf(route)?.map((time) => new Date(time).toISOString()) ?? [];
  if (key !== undefined) return `api/instance?${encode({ model, key, span, from, to })}`;
  const offset = (pageOf(route) - 1) * PAGE_SIZE;
  const filter = state === NO_BETTER || state === IN_ALARM ? { [state]: "true" } : { state };
  return `api/models?${encode({ model, search, ...filter, sort, alarms, offset, limit: PAGE_SIZE })}`;
}
