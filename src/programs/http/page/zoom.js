// Which time an instance's charts show: a span, or a part that is zoomed into.

import { h } from "./dom.js";
import { current, link, zoomOf } from "./route.js";

/** @import { Route } from "./route.js" */
/** @typedef {[number, number]} Times from and to */

const DAY = 86400e3;
export const SPANS = [
  { span: undefined, name: "Latest", length: 0 },
  { span: "day", name: "Day", length: DAY },
  { span: "week", name: "Week", length: 7 * DAY },
  { span: "month", name: "Month", length: 30 * DAY },
];
const [SHORTEST, LONGEST] = [1000, 60 * DAY];

/** The time that was last tapped or reached by key, which a zoom goes towards. */
let aim = NaN;
export const aimAt = (/** @type {number} */ time) => void (aim = time);

/**
 * @param {Times} times
 * @param {number} [now] to choose the span that reaches back to them, in place of the present one
 */
export function zoomLink([from, to], now) {
  const reaching = now && { span: (SPANS.find(({ length }) => now - from < length) ?? SPANS[SPANS.length - 1]).span };
  const length = Math.min(Math.max(to - from, SHORTEST), LONGEST);
  const [start, end] = [-length, length].map((side) => String(Math.max(Math.round((from + to + side) / 2), 1)));
  return link({ ...current(), ...(reaching || {}), from: start, to: end });
}

/**
 * @param {Times} times
 * @param {number} factor
 */
export function scaledLink([from, to], factor) {
  const centre = aim >= from && aim <= to ? aim : (from + to) / 2;
  const length = factor * (to - from);
  const start = factor < 1 ? Math.min(Math.max(centre - length / 2, from), to - length) : (from + to - length) / 2;
  return zoomLink([start, start + length]);
}

/**
 * @param {Route} route
 * @param {Times | undefined} shown
 */
export function timeLinks(route, shown) {
  const zoom = zoomOf(route);
  /** @type {(name: string, href: string, isCurrent?: boolean) => Element} */
  const choice = (name, href, isCurrent) =>
    h("a.filter", { href, "data-key": name, "aria-current": isCurrent }, h("span.badge", {}, name));
  const spans = SPANS.map(({ span, name }) =>
    choice(name, link({ ...route, span, from: undefined, to: undefined }), !zoom && span === route.span),
  );
  /** @type {(times: Times, way: number) => string} */
  const moved = ([from, to], way) => zoomLink([from + (way * (to - from)) / 2, to + (way * (to - from)) / 2]);
  const times = zoom ?? shown;
  return h(
    "div.times",
    { "data-key": "times" },
    h("nav.heading", { "aria-label": "Span" }, spans),
    h(
      "nav.heading",
      { "aria-label": "Zoom" },
      zoom && choice("Earlier", moved(zoom, -1)),
      zoom && choice("Later", moved(zoom, 1)),
      zoom && choice("Zoom out", scaledLink(zoom, 3)),
      times && choice("Zoom in", scaledLink(times, 1 / 3)),
    ),
  );
}
