// A sensor's chart: what it read beside what was predicted or expected, on an axis that keeps it legible.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { amount, figure } from "./format.js";
import { classAxis, direction, grain, turnsAround, valueAxis, withoutCodes } from "./scale.js";

/** @import { Chart, Series } from "./chart.js" */
/** @typedef {{ at: number } & Record<string, number | null | undefined>} Point a time with a value for some columns */
/** @typedef {{ name: string, look: string, column: string, upper?: string, marks?: boolean }} Line */
/**
 * @typedef {object} Signal
 * @property {Point[]} points in the order of time
 * @property {Line[]} lines
 * @property {string | null} unit
 * @property {boolean} angle
 * @property {string[]} [classes] for a classifier, whose values are indexes
 * @property {number} [error] which says how many digits are meaningful
 * @property {boolean} [hasCodes] whether `observed` may hold fault codes
 */

/**
 * Moves angles by whole turns, so that north is not at both edges of the chart. An interval goes with its value.
 * @param {Point[]} points
 */
function unwrapped(points) {
  const turns = turnsAround(points.flatMap(({ observed }) => observed ?? []));
  return points.map(({ at, ...cells }) => {
    const middle = ((cells.lower ?? 0) + (cells.upper ?? 0)) / 2;
    const turned = Object.entries(cells).map(([name, value]) => {
      const isBound = name === "lower" || name === "upper";
      return [name, typeof value === "number" ? value + turns(isBound ? middle : value) : null];
    });
    return /** @type {Point} */ ({ at, ...Object.fromEntries(turned) });
  });
}

/** @param {Signal & Pick<Chart, "title" | "height" | "zoom" | "zooms" | "now" | "shaded" | "levels" | "events">} signal */
export function signalChart({ points: all, lines, unit, angle, classes, error, hasCodes, ...rest }) {
  const { zoom, levels = [] } = rest;
  const within = all.filter(({ at }) => !zoom || (at >= zoom[0] && at <= zoom[1]));
  const points = angle ? unwrapped(within) : within;
  const column = (/** @type {string} */ name) => points.map((point) => point[name] ?? null);
  // The rings have no say in the axis, or one wild reading would flatten the rest.
  const columns = lines.flatMap(({ column, upper, marks }) => (marks ? [] : upper ? [column, upper] : [column]));
  const known = columns.flatMap(column).filter((value) => value !== null);
  if (known.length === 0) return h("p.empty", {}, "There are no values for this time. A longer span may reach it.");

  const values = [...(hasCodes ? withoutCodes(known) : known), ...levels.map(([value]) => value)];
  const label = angle ? (/** @type {string} */ _, /** @type {number} */ at) => figure(direction(at), 6) : undefined;
  const axis = classes ? classAxis(classes) : valueAxis(values, label);
  /** @type {Series[]} */
  const series = lines.map(({ column: name, upper, ...line }) => ({
    ...line,
    values: column(name),
    upper: upper ? column(upper) : undefined,
  }));
  const isOff = (/** @type {number | null} */ value) => value !== null && (value < axis.low || value > axis.high);
  const observed = series.find(({ look }) => look === "observed");
  if (hasCodes && observed) {
    const off = observed.values.map((value) => (isOff(value) ? value : null));
    observed.values = observed.values.map((value) => (isOff(value) ? null : value));
    series.push({ name: "Off the scale", look: "anomaly", marks: true, values: off });
  }
  const hasRings = series.some(({ marks, values }) => marks && values.some((value) => value !== null));
  return chart({
    zooms: true,
    ...rest,
    times: points.map(({ at }) => at),
    series,
    axis,
    format: (value) => classes?.[value] ?? amount({ unit }, angle ? direction(value) : value, error || grain(axis)),
    height: classes ? Math.max(160, 26 * axis.ticks.length) : rest.height,
    hint: `Point at the chart to read it, or use ← →${hasRings ? "; N and P go to the next and previous ring" : ""}.`,
    steps: classes !== undefined,
    wrapsAt: angle ? 180 : undefined,
  });
}
