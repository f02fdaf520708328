// Numbers and times as the reader's locale writes them.

/** @import { Instance, Model } from "./api.js" */

/** @type {Intl.NumberFormat[][]} */
const formats = [[], []];

/**
 * @param {number} value
 * @param {number} digits significant ones
 */
export function figure(value, digits) {
  const size = Math.abs(value);
  const extreme = size >= 1e10 || (size > 0 && size < 1e-4);
  const format = (formats[Number(extreme)][digits] ??= new Intl.NumberFormat(undefined, {
    maximumSignificantDigits: digits,
    notation: extreme ? "scientific" : "standard",
  }));
  return format.format(value + 0);
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString();
}

/** @param {number} share */
export function percent(share) {
  return `${figure(100 * share, share < 0.1 ? 2 : share > 0.99 ? 3 : 2)}%`;
}

/**
 * A value of the target, with as many digits as an error of this size leaves meaningful.
 * @param {Pick<Model, "unit">} model
 * @param {number} value
 * @param {number | undefined} error
 */
export function amount(model, value, error) {
  const whole = Math.floor(Math.log10(Math.abs(value) || 1)) + 1;
  const meaningful = error ? whole - Math.floor(Math.log10(error)) + 1 : whole > 12 ? 5 : Math.max(whole, 5);
  return withUnit(model, figure(value, Math.min(Math.max(meaningful, 2), 15)));
}

/**
 * @param {Pick<Model, "unit">} model
 * @param {string} text
 */
function withUnit(model, text) {
  return model.unit ? `${text}\u00a0${model.unit}` : text;
}

/**
 * Whether its error is a share of wrong answers.
 * @param {Model} model
 */
export function countsMistakes(model) {
  return model.kind === "classifier" || model.kind === "themes";
}

/**
 * @param {Model} model
 * @param {number} error
 */
export function errorOf(model, error) {
  return countsMistakes(model) ? percent(error) : withUnit(model, figure(error, 3));
}

/**
 * @param {Model} model
 * @param {Instance} instance
 */
export function prediction(model, { value, score }) {
  if (typeof value === "number") return amount(model, value, score?.error);
  return value || "–";
}

/**
 * Milliseconds since 1970, with the microseconds that `Date` would drop.
 * @param {string} time
 */
export function moment(time) {
  return Date.parse(time.replace(/\.\d+/, "")) + 1000 * Number(/\.\d+/.exec(time)?.[0] ?? 0);
}

/** The zone that times are shown in; the browser's if it is undefined. @type {string | undefined} */
let zone;
/** @type {Map<string, Intl.DateTimeFormat>} */
const dateFormats = new Map();

/**
 * @param {Intl.DateTimeFormatOptions} parts
 * @param {string} [locale]
 */
export function dateFormat(parts, locale) {
  const key = JSON.stringify([zone, parts, locale]);
  const format = dateFormats.get(key) ?? new Intl.DateTimeFormat(locale, { ...parts, timeZone: zone });
  dateFormats.set(key, format);
  return format;
}

/**
 * From here on, times are in a model's zone, as its days and its alarms' texts are.
 * @param {string | undefined} name
 */
export function useZone(name) {
  zone = name;
  try {
    dateFormat({});
  } catch {
    // A browser may not know a zone that is new, or one that is only an offset.
    zone = "UTC";
  }
}

export const zoneNote = () => `Times are in ${zone?.replace("Etc/UTC", "UTC").replaceAll("_", " ")}`;

/**
 * How far the zone's clocks are ahead of UTC, in milliseconds.
 * @param {number} time
 */
export function offset(time) {
  const name = dateFormat({ timeZoneName: "longOffset" }, "en").format(time);
  const [, sign, hours = 0, minutes = 0] = /([+−-])(\d\d):(\d\d)/.exec(name) ?? [];
  return (sign === "+" ? 60e3 : -60e3) * (60 * Number(hours) + Number(minutes));
}

/**
 * The time of day, with the date unless it is today's.
 * @param {number} time
 * @param {boolean} [named] with its zone
 */
export function clock(time, named = false) {
  const isToday = dateFormat({}).format(time) === dateFormat({}).format(Date.now());
  const timeStyle = named ? "long" : "medium";
  return dateFormat({ dateStyle: isToday ? undefined : "medium", timeStyle }).format(time);
}

/**
 * A time that is days away at most, to the minute.
 * @param {number} time
 */
export function weekdayClock(time) {
  return dateFormat({ weekday: "short", hour: "2-digit", minute: "2-digit" }).format(time);
}

/**
 * An instance's state in the daemon's words, with its timestamps and commands as the page has them.
 * @param {Instance} instance
 */
export function activity({ activity }) {
  const worded = activity.replace(". Shelved until", ". Snoozed until").replace(", until `angd resume`", "");
  return worded.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => {
    return Number.isNaN(moment(time)) ? time : clock(moment(time), true);
  });
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}
