// The chart of what was observed and predicted, over a span of the reader's choice, and the unusual readings.

import { card, h } from "./dom.js";
import { amount, clock, duration, moment } from "./format.js";
import { zoomOf } from "./route.js";
import { signalChart } from "./signal.js";
import { crossingOf } from "./tiles.js";
import { SPANS, timeLinks } from "./zoom.js";

/** @import { Detail, Instance, Model, UnusualReading } from "./api.js" */
/** @import { Route } from "./route.js" */
/** @import { Point } from "./signal.js" */

const TITLE = "Observed and predicted";

/** A horizon is thought of in hours, also one of two days. @param {number} seconds */
const leadTime = (seconds) => (seconds % 3600 === 0 ? `${seconds / 3600} h` : duration(seconds));

/**
 * All that the chart shows, in the order of time. An unusual reading that is no point of the line is one by itself.
 * @param {Detail} detail
 */
function pointsOf({ past, ahead, latest, unusual, mean_seconds: mean, other_ahead: other }) {
  const future = latest?.curve ?? ahead.map((point) => ({ ...point, value: point.predicted }));
  /** @type {Point[]} */
  const points = past.map(({ time, ...cells }) => ({ at: moment(time), ...cells }));
  const start = (points[0]?.at ?? Infinity) - 1000 * (mean ?? 0);
  for (const { time, value } of unusual.filter(({ time }) => moment(time) >= start)) {
    const own = points.find(({ at, observed }) => at === moment(time) && observed === value);
    if (own) own.unusual = value;
    else points.push({ at: moment(time), unusual: value });
  }
  const others = new Map(other);
  for (const { time, value, lower, upper } of future) {
    points.push({ at: moment(time), ahead: value, lower, upper, other: others.get(time) });
  }
  return points.sort((a, b) => a.at - b.at);
}

/**
 * @param {Detail} detail
 * @param {Route} route
 */
function note({ past }, route) {
  const [zoom, length] = [zoomOf(route), SPANS.find(({ span }) => span === route.span)?.length];
  const honest = "Each prediction was made before angd saw the value.";
  if (zoom) return `From ${clock(zoom[0])} to ${clock(zoom[1])}. ${honest}`;
  if (!length || past.length === 0) return honest;
  const [first, last] = [past[0], past[past.length - 1]].map(({ time }) => moment(time));
  const reach =
    last - first < 0.9 * length ? `All of the history, from ${clock(first)}` : `The ${route.span} up to ${clock(last)}`;
  return `${reach}. ${honest}`;
}

/**
 * @param {UnusualReading[]} readings
 * @param {(value: number) => string} format
 */
function unusualList(readings, format) {
  /** More would push the other cards far down. */
  const OPEN = 5;
  const items = readings.map(({ time, value, withheld }) =>
    h(
      "li",
      {},
      h("span", {}, clock(moment(time))),
      h("b", {}, format(value)),
      withheld && h("span.muted", {}, "not learned"),
    ),
  );
  const earlier = items.slice(OPEN);
  return (
    items.length > 0 &&
    h(
      "section.unusual",
      {},
      h("h3", {}, "Unusual readings"),
      h("ul", {}, items.slice(0, OPEN)),
      earlier.length > 0 && h("details", {}, h("summary", {}, `${earlier.length} earlier`), h("ul", {}, earlier)),
    )
  );
}

/**
 * @param {Model} model
 * @param {Instance} instance
 * @param {Detail} detail
 * @param {Route} route
 */
export function predictionsCard(model, instance, detail, route) {
  const points = pointsOf(detail);
  if (points.every((point) => "unusual" in point && !("observed" in point))) {
    return card(TITLE, "The chart starts with the first prediction.");
  }
  const observed = detail.mean_seconds ? `Observed (mean of ${duration(detail.mean_seconds)})` : "Observed";
  const [classes, error] = [model.kind === "classifier" ? model.classes : undefined, instance.score?.error];
  const forecasts = model.kind === "forecast" && points.some((point) => "ahead" in point);
  const lead = detail.past.findLast((point) => point.ahead_seconds)?.ahead_seconds;
  const crossing = crossingOf(detail);
  return card(
    TITLE,
    note(detail, route),
    timeLinks(route, [points[0].at, points[points.length - 1].at]),
    signalChart({
      title: TITLE,
      points,
      lines: [
        { name: "90% interval", look: "interval", column: "lower", upper: "upper" },
        { name: "Other forecast", look: "other", column: "other" },
        { name: model.kind === "forecast" ? "Forecast ahead" : "Not yet observed", look: "ahead", column: "ahead" },
        { name: "Forecast 24 h ahead", look: "earlier", column: "day_before" },
        { name: lead ? `Forecast ${leadTime(lead)} ahead` : "Predicted", look: "predicted", column: "predicted" },
        { name: observed, look: "observed", column: "observed" },
        { name: "Unusual reading", look: "anomaly", column: "unusual", marks: true },
      ],
      unit: model.unit,
      angle: model.angle,
      classes,
      error,
      height: 260,
      zoom: zoomOf(route),
      now: forecasts ? points.findLast((point) => "observed" in point)?.at : undefined,
      levels: model.threshold ? [[Number(model.threshold.split(" ")[1]), `Threshold: ${model.threshold}`]] : [],
      events: crossing?.time && !crossing.isThere ? [[moment(crossing.time), "Likeliest crossing"]] : [],
    }),
    unusualList(detail.unusual, (value) => classes?.[value] ?? amount(model, value, error)),
  );
}
