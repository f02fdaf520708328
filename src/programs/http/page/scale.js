// The ranges and ticks of a chart's axes.

import { figure } from "./format.js";

/**
 * With `inside`, the labels are too long for the margin, and stand on their lines.
 * @typedef {{ low: number, high: number, ticks: [number, string][], inside?: boolean }} Axis
 */

/**
 * Round ticks around the values.
 * @param {number[]} values
 * @param {(text: string, value: number) => string} label
 * @returns {Axis}
 */
export function valueAxis(values, label = (text) => text) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (high - low <= 1e-12 * Math.abs(high)) {
    const margin = Math.abs(high) / 100 || 1;
    [low, high] = [low && low - margin, high + margin];
  }
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  return {
    low: first * step,
    high: last * step,
    ticks: ticks.map((value) => [value, label(figure(value, 14), value)]),
  };
}

/**
 * The least difference that shows on an axis, for a read-out to have the digits of.
 * @param {Axis} axis
 */
export function grain({ low, high }) {
  return (high - low) / 20;
}

/**
 * A name that fits a phone's chart. A longer one keeps the part where it leaves the name most like it.
 * @param {string} name
 * @param {string[]} all
 */
function shortened(name, all) {
  const [MOST, START, LEAD] = [40, 12, 8];
  const letters = [...name];
  if (letters.length <= MOST) return name;
  const parting = (/** @type {string} */ other) => {
    const theirs = [...other];
    const at = letters.findIndex((letter, index) => letter !== theirs[index]);
    return at < 0 ? letters.length : at;
  };
  const shared = Math.max(0, ...all.filter((other) => other !== name).map(parting));
  const kept = shared < MOST - LEAD ? letters : [...letters.slice(0, START), "…", ...letters.slice(shared - LEAD)];
  return kept.length > MOST ? `${kept.slice(0, MOST - 1).join("")}…` : kept.join("");
}

/**
 * @param {string[]} classes
 * @returns {Axis}
 */
export function classAxis(classes) {
  const every = Math.ceil(classes.length / 10);
  return {
    low: -0.3,
    high: classes.length - 0.7,
    ticks: classes.flatMap((name, index) => (index % every ? [] : [[index, shortened(name, classes)]])),
    inside: classes.some((name) => name.length > 9),
  };
}

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 60e3, 3600e3, 86400e3];
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364].map((count) => count * DAY),
];

/**
 * Ticks on round local times.
 * @param {number} first
 * @param {number} last
 * @param {number} most how many labels fit
 * @returns {Axis}
 */
export function timeAxis(first, last, most) {
  const [low, high] = last > first ? [first, last] : [first - SECOND, last + SECOND];
  const step = STEPS.find((step) => (high - low) / step <= most) ?? (high - low) / most;
  const offset = (/** @type {number} */ time) => new Date(time).getTimezoneOffset() * MINUTE;
  /** @type {Axis["ticks"]} */
  const ticks = [];
  for (let local = Math.ceil((low - offset(low)) / step) * step; local + offset(low) <= high; local += step) {
    // Longer steps stay on round hours across a change to summer time.
    const time = local + offset(step > HOUR ? local + offset(low) : low);
    /** @type {Intl.DateTimeFormatOptions} */
    let parts = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (step < SECOND) parts = { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 };
    else if (step < MINUTE) parts.second = "2-digit";
    else if (step >= DAY || local % DAY === 0) parts = { month: "short", day: "numeric" };
    ticks.push([time, new Date(time).toLocaleString(undefined, parts)]);
  }
  return { low, high, ticks };
}
