// An instance's main figures.

import { h } from "./dom.js";
import { amount, clock, count, errorOf, figure, moment, percent, prediction, weekdayClock } from "./format.js";

/** @import { Detail, Instance, Model, Total } from "./api.js" */
/** @import { Values } from "./chart.js" */
/** @import { Child } from "./dom.js" */

/** @type {(name: string, value: string, note: Child) => Element} */
const tile = (name, value, note) =>
  h(
    "div.card",
    {},
    h("dt", {}, name),
    h(/^[-−]?\d/.test(value) ? "dd.figure.number" : "dd.figure", {}, value),
    h("dd.note", {}, note),
  );

/** @param {Values} values */
const known = (values) => values.filter((value) => value !== null);

/**
 * The latest forecast's crossing. One that is past the threshold already has its own start as the time.
 * @param {Detail} detail
 */
export function crossingOf({ latest }) {
  if (!latest?.crossing) return undefined;
  const { latest: last } = latest.crossing;
  return { ...latest.crossing, isThere: last !== null && moment(last) <= moment(latest.issued) };
}

/**
 * @param {Model} model
 * @param {Detail} detail
 */
function thresholdTile({ threshold, unit }, detail) {
  const crossing = crossingOf(detail);
  if (!threshold || typeof crossing?.probability !== "number") return false;
  const level = unit ? `${threshold}\u00a0${unit}` : threshold;
  if (crossing.isThere) return tile("Threshold", `${threshold.startsWith("above") ? "Above" : "Below"} it now`, level);
  const { probability, time, earliest, latest: last } = crossing;
  const at = (/** @type {string} */ stamp) =>
    moment(stamp) > moment(detail.now) ? weekdayClock(moment(stamp)) : "now";
  const span = earliest && last && at(earliest) !== at(last) ? ` (${at(earliest)} to ${at(last)})` : "";
  return tile(
    `Chance of going ${level}`,
    percent(probability),
    time ? `around ${at(time)}${span}` : "within the horizon",
  );
}

/**
 * What a curve adds up to, or for a level such as a temperature, its mean.
 * @param {Model} model
 * @param {NonNullable<Instance["outlook"]>} outlook
 * @param {Detail} detail
 */
function totals(model, outlook, { latest }) {
  const period = outlook.period.replace(/^./, (letter) => letter.toUpperCase());
  const level = (/** @type {number} */ value) => amount(model, value, model.instances[0].score?.error);
  if (!outlook.adds_up) {
    return [tile(period, level(outlook.mean), `on average, from ${level(outlook.min)} to ${level(outlook.max)}`)];
  }
  /** @type {(name: string, total: Total | undefined) => Child} */
  const day = (name, total) => {
    if (!total) return false;
    const error = (total.upper ?? total.value) - total.value;
    const [value, ...bounds] = known([total.value, total.lower, total.upper]).map((sum) =>
      amount({ unit: model.total_unit }, sum, error),
    );
    return tile(name, value, bounds.length > 0 && `likely ${bounds.join(" to ")}`);
  };
  return [
    day("Rest of today", latest?.totals?.today),
    day(period, latest?.totals?.tomorrow ?? { value: outlook.total, lower: null, upper: null }),
  ];
}

/**
 * @param {Model} model
 * @param {Instance} instance
 * @param {Detail} detail
 */
export function tiles(model, instance, detail) {
  const { latest } = detail;
  const { score, outlook, other_forecast: other, last_reading: last, fleet_distance: far } = instance;
  const readings = tile("Readings", count(instance.readings), last ? `the last at ${clock(moment(last))}` : "none yet");
  const fallbacks = instance.fallbacks > 0 ? `; fallbacks to good weights: ${count(instance.fallbacks)}` : "";
  const learned = tile("Learned", count(instance.learned), `samples, in pass ${count(instance.pass)}${fallbacks}`);
  if (model.kind === "watch") return h("dl.tiles", {}, readings);
  const error = tile(
    model.kind === "themes" ? "Wrong guesses" : model.kind === "classifier" ? "Wrong answers" : "Typical error",
    score ? errorOf(model, score.error) : "–",
    score
      ? `the ${score.guess === "other_forecast" ? "other forecast" : "baseline"}'s is ${errorOf(model, score.baseline)}`
      : "not scored yet",
  );
  if (model.kind === "themes") return h("dl.tiles", {}, error, readings, learned);

  const bounds = known([latest?.lower ?? null, latest?.upper ?? null]).map((bound) =>
    amount(model, bound, score?.error),
  );
  const name =
    latest && latest.time !== latest.issued && model.kind === "forecast"
      ? `Forecast for ${clock(moment(latest.time))}`
      : "Prediction";
  const coverage = score?.coverage ?? null;
  return h(
    "dl.tiles",
    {},
    outlook
      ? totals(model, outlook, detail)
      : tile(
          name,
          prediction(model, instance),
          instance.state === "stale" && !latest
            ? "none while it is stale"
            : bounds.length > 0 && `likely ${bounds.join(" to ")}`,
        ),
    thresholdTile(model, detail),
    error,
    coverage !== null && tile("Inside the interval", percent(coverage), "it aims for 90%"),
    other && tile("The other forecast", percent(other.share), "of the weight in this one"),
    far !== null && tile("From the fleet", `${figure(far, 2)} × usual`, "how far off the fleet's model is here"),
    readings,
    learned,
  );
}
