// Time charts in SVG. Across, all is in percent, so they fit any width.

import { draggedIn, follow } from "./cursor.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { timeAxis } from "./scale.js";

/** @import { Axis } from "./scale.js" */
/** @typedef {(number | null)[]} Values one for each of the chart's times */
/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} look its class in the style sheet
 * @property {Values} values
 * @property {Values} [upper] makes it a band, from `values` up to these
 * @property {boolean} [marks] rings, not a line; one that is off the axis is drawn at its edge
 */
/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {number[]} times rising
 * @property {Series[]} series drawn in this order
 * @property {Axis} axis
 * @property {(value: number) => string} format
 * @property {number} height
 * @property {number} [now] where the forecast starts
 * @property {[number, number][]} [shaded] the times from and to which an alarm was up
 * @property {string} [hint] what the read-out says until the chart is read
 * @property {boolean} [steps] each value holds until the next
 * @property {boolean} [joined] a long time between two values is no silence
 * @property {number} [wrapsAt] a larger jump is an angle's way round the edge, and is not drawn
 * @property {[number, string][]} [levels] lines across, with their names
 * @property {[number, string][]} [events] upright lines, with their names
 * @property {boolean} [zooms] whether a drag or a key may zoom into it
 * @property {[number, number]} [zoom] the times at its edges
 * @property {boolean} [narrow] it may have only half of a wide page
 */

/** A pause shorter than this is the network's, not the sensor's. */
const BURST_MS = 500;
/** The width of a letter on an axis, and how far a label may reach into the card's margin. */
const [LETTER_PIXELS, SPARE_PIXELS] = [7, 10];

/** About how many pixels wide a plot is. @param {boolean} narrow */
function plotWidth(narrow) {
  const [WIDEST_PAGE, TWO_COLUMNS, MARGINS] = [1160, 900, 100];
  const page = Math.min(innerWidth, WIDEST_PAGE);
  return page / (narrow && page >= TWO_COLUMNS ? 2 : 1) - MARGINS;
}

/**
 * The runs of indexes to join: a missing value breaks a line, and so does a long silence.
 * @param {number[]} times
 * @param {Values} values
 * @param {Pick<Chart, "joined" | "wrapsAt">} chart
 */
function runs(times, values, { joined, wrapsAt = Infinity }) {
  const known = values.flatMap((value, index) => (value === null ? [] : [index]));
  const pauses = known.slice(1).map((index, before) => times[index] - times[known[before]]);
  const median = (/** @type {number[]} */ some) => some.toSorted((a, b) => a - b)[some.length >> 1] ?? 0;
  // A sensor may change its pace, so a silence is long beside the pauses on both sides of it.
  const isSilence = (/** @type {number} */ at) =>
    pauses[at] > Math.max((times[times.length - 1] - times[0]) / 50, BURST_MS) &&
    pauses[at] > 5 * Math.max(median(pauses.slice(Math.max(at - 9, 0), at)), median(pauses.slice(at + 1, at + 10))) &&
    pauses.length > 1;
  /** @type {number[][]} */
  const found = [];
  known.forEach((index, position) => {
    const wraps = Math.abs(Number(values[index]) - Number(values[known[position - 1]])) > wrapsAt;
    if (position === 0 || wraps || (!joined && isSilence(position - 1))) found.push([]);
    found[found.length - 1].push(index);
  });
  return found;
}

/**
 * Messages that arrive together share a time. They are spread over the moment before it.
 * @param {number[]} times
 */
function spread(times) {
  return times.map((time, index) => {
    const [first, last] = [times.indexOf(time), times.lastIndexOf(time)];
    const room = first > 0 ? Math.min(time - times[first - 1], BURST_MS) : 1;
    return time - (room * (last - index)) / (last - first + 1);
  });
}

/** @param {Chart} chart */
export function chart({ title, times: given, series, axis, format, height, now, hint, steps, ...more }) {
  const { shaded = [], levels = [], narrow = false, zooms = false } = more;
  const times = spread(given);
  const [first, last] = more.zoom ?? [times[0], times[times.length - 1]];
  const across = timeAxis(first, last, plotWidth(narrow));
  const isShown = (/** @type {number} */ time) => time >= across.low && time <= across.high;
  const events = (more.events ?? []).filter(([time]) => isShown(time));

  const x = (/** @type {number} */ time) => ((100 * (time - across.low)) / (across.high - across.low)).toFixed(2);
  const y = (/** @type {number | null} */ value) => {
    const share = ((value ?? 0) - axis.low) / (axis.high - axis.low);
    return (height * (1 - Math.min(Math.max(share, 0), 1))).toFixed(1);
  };

  /** @type {(run: number[], values: Values) => string} */
  const trace = (run, values) =>
    run.map((i, n) => (steps && n ? `H${x(times[i])}V${y(values[i])}` : `L${x(times[i])} ${y(values[i])}`)).join("");
  /** @param {Series} one */
  const path = ({ look, values, upper }) => {
    const parts = runs(times, values, more).map((run) => {
      const start = `M${x(times[run[0]])} ${y(values[run[0]])}${trace(run, values)}`;
      return upper ? `${start}${trace(run.toReversed(), upper)}Z` : start;
    });
    return h(`path.${look}`, { d: parts.join("") });
  };
  /** @type {(look: string, index: number, value: number | null, r: number) => Element | false} */
  const circle = (look, index, value, r) =>
    value !== null && h(`circle.${look}`, { cx: `${x(times[index])}%`, cy: y(value), r });
  /** @type {(look: string, time: number) => Element} */
  const upright = (look, time) => h(`line.${look}`, { x1: `${x(time)}%`, x2: `${x(time)}%`, y2: height });

  /** @type {(look: string, times: [number, number]) => Element | false} */
  const shade = (look, [from, to]) => {
    const [left, right] = [Math.max(from, across.low), Math.min(to, across.high)].map((time) => Number(x(time)));
    return left <= right && h(`rect.${look}`, { x: `${left}%`, width: `${Math.max(right - left, 0.3)}%`, height });
  };
  /** @type {(look: string, value: number) => Element} */
  const level = (look, value) => h(`line.${look}`, { x2: "100%", y1: y(value), y2: y(value) });

  const shown = series.filter((one) => one.values.some((value) => value !== null));
  const lines = shown.filter((one) => !one.marks);
  // A new instance's one value makes no line.
  const lone = lines.filter(({ values, upper }) => !upper && values.filter((value) => value !== null).length === 1);
  const rings = shown.flatMap(({ values, marks }) =>
    marks ? values.flatMap((value, index) => (value === null ? [] : [{ index, y: Number(y(value)) }])) : [],
  );
  const [read, dragged] = [follow(title, { times, across, rings, zooms }), draggedIn(title)];
  const [reading, at] = [read !== undefined, read ?? times.length - 1];
  const readout = shown.toReversed().flatMap(({ name, values, upper }) => {
    const [value, top] = [values[at], upper?.[at] ?? null];
    if (value === null) return [];

    return [`${name} ${format(value)}${top === null ? "" : ` to ${format(top)}`}`];
  });
  const spoken = [clock(given[at]), ...readout].join(" · ");

  const grid = [
    ...axis.ticks.map(([value]) => level("grid", value)),
    ...across.ticks.map(([time]) => upright("grid", time)),
  ];
  const labels = axis.ticks.map(([value, text]) => h("text.value", { x: axis.inside ? 0 : -8, y: y(value) }, text));
  // A label starts at its tick, so that a day's stands under that day.
  const fits = (/** @type {[number, string]} */ [time, text]) =>
    (1 - Number(x(time)) / 100) * plotWidth(narrow) > LETTER_PIXELS * text.length - SPARE_PIXELS;
  const ticks = across.ticks.filter(fits);
  const plot = h(
    "svg.plot",
    {
      height,
      tabindex: 0,
      role: "slider",
      "aria-label": title,
      "aria-valuemin": 0,
      "aria-valuemax": times.length - 1,
      "aria-valuenow": at,
      "aria-valuetext": spoken,
    },
    h(
      "g",
      {},
      grid,
      ticks.map(([time, text]) => h("text.time", { x: `${x(time)}%`, y: height + 18 }, text)),
    ),
    h(
      "g",
      {},
      h("rect.reach", { width: "100%", height }),
      shaded.map((times) => shade("alarm", times)),
      dragged && shade("dragged", dragged),
    ),
    h("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none" }, lines.map(path)),
    h(
      "g",
      {},
      labels,
      now !== undefined && isShown(now) && upright("now", now),
      levels.map(([value]) => level("level", value)),
      events.map(([time]) => upright("event", time)),
      shown.flatMap(({ look, values, marks }) => (marks ? values.map((v, i) => circle(look, i, v, 5)) : [])),
      lone.flatMap(({ look, values }) => values.map((value, index) => circle(`dot.${look}`, index, value, 4))),
      reading && upright("cursor", times[at]),
      reading && lines.map(({ look, values, upper }) => !upper && circle(`dot.${look}`, at, values[at], 4)),
    ),
  );
  const key = (/** @type {Series} */ { name, look, upper, marks }) => {
    const sample = marks
      ? h(`circle.${look}`, { cx: 9, cy: 6, r: 4 })
      : h(`path.${look}`, { d: upper ? "M0 1h18v10H0Z" : "M1 6h16" });
    return h("li", {}, h("svg", { width: 18, height: 12, "aria-hidden": true }, sample), name);
  };
  const named = [
    ...shown.toReversed(),
    ...levels.map(([, name]) => ({ name, look: "level", values: [] })),
    ...events.map(([, name]) => ({ name, look: "event", values: [] })),
  ];
  const longest = Math.max(0, ...axis.ticks.map(([, text]) => text.length));
  return h(
    `figure.${axis.inside ? "inside" : longest > 9 ? "long" : longest > 5 ? "medium" : "short"}`,
    { "data-crowded": lines.length > 4 },
    named.length > 1 && h("ul.legend", {}, named.map(key)),
    // Above the plot, neither a finger nor the screen's edge hides it.
    h(reading ? "figcaption" : "figcaption.muted", { "aria-hidden": reading }, reading ? spoken : hint),
    plot,
  );
}
