// The ranges and ticks of a chart's axes.

import { dateFormat, figure, offset } from "./format.js";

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
 * The values without a fault code such as -127, which would flatten them: one value at either end that is rare, and
 * several times as far from the others as those are from each other.
 * @param {number[]} values
 */
export function withoutCodes(values) {
  const [MOST_SHARE, FAR] = [0.05, 4];
  let kept = values;
  for (const end of [Math.min, Math.max]) {
    const extreme = end(...kept);
    const rest = kept.filter((value) => value !== extreme);
    const range = Math.max(...rest) - Math.min(...rest);
    const isRare = kept.length - rest.length <= Math.max(1, MOST_SHARE * kept.length);
    if (isRare && range > 0 && Math.abs(extreme - end(...rest)) > FAR * range) kept = rest;
  }
  return kept;
}

/** An angle from 0 up to 360. @param {number} angle */
export const direction = (angle) => ((angle % 360) + 360) % 360;

/**
 * For angles: gives the whole turns to add to each, so that all lie within half a turn of their mean direction.
 * @param {number[]} angles
 * @returns {(angle: number) => number}
 */
export function turnsAround(angles) {
  const sum = (/** @type {(x: number) => number} */ part) =>
    angles.reduce((sum, angle) => sum + part((angle * Math.PI) / 180), 0);
  const centre = (Math.atan2(sum(Math.sin), sum(Math.cos)) * 180) / Math.PI;
  return (angle) => 360 * Math.round((centre - angle) / 360);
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
const MONDAY = 4 * DAY;

/**
 * The ways to label ticks that are a step apart, the fullest first, each with the pixels that it needs.
 * @param {number} step
 * @returns {[number, Intl.DateTimeFormatOptions][]}
 */
function labelForms(step) {
  /** @type {Intl.DateTimeFormatOptions[]} */
  const [minutes, weekday, date] = [
    { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
    { weekday: "short" },
    { day: "numeric", month: "short" },
  ];
  if (step < SECOND) return [[80, { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 }]];
  if (step < MINUTE) return [[80, { ...minutes, second: "2-digit" }]];
  if (step < DAY) return [[64, minutes]];
  if (step >= 7 * DAY) {
    return [
      [90, { ...weekday, ...date }],
      [52, date],
    ];
  }
  return [
    [50, { ...weekday, day: "numeric" }],
    [29, weekday],
  ];
}

/**
 * Ticks on round times of the zone. Weeks start on Mondays.
 * @param {number} first
 * @param {number} last
 * @param {number} pixels
 * @returns {Axis}
 */
export function timeAxis(first, last, pixels) {
  const [low, high] = last > first ? [first, last] : [first - SECOND, last + SECOND];
  // Several weeks need their months named.
  const form = (/** @type {number} */ step) =>
    labelForms(step).find(([needed, parts]) => {
      return (pixels * step) / (high - low) >= needed && (parts.month || high - low < 16 * DAY);
    })?.[1];
  const step = STEPS.find(form) ?? (high - low) / 3;
  /** @type {Axis["ticks"]} */
  const ticks = [];
  const start = Math.ceil((low + offset(low) - MONDAY) / step) * step + MONDAY;
  for (let local = start; local - offset(low) <= high; local += step) {
    // Longer steps stay on round hours across a change to summer time.
    const time = local - offset(step > HOUR ? local - offset(low) : low);
    const isMidnight = step >= MINUTE && step < DAY && (time + offset(time)) % DAY === 0;
    ticks.push([time, dateFormat(isMidnight ? labelForms(DAY)[0][1] : (form(step) ?? {})).format(time)]);
  }
  return { low, high, ticks };
}
