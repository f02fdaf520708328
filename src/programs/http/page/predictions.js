// The chart of what was observed and predicted, over a span of the reader's choice, and the unusual readings.

import { spans } from "./alarms.js";
import { chart } from "./chart.js";
import { card, h } from "./dom.js";
import { amount, clock, duration, moment } from "./format.js";
import { link } from "./route.js";
import { classAxis, grain, valueAxis } from "./scale.js";

/** @import { Detail, Instance, Model, UnusualReading } from "./api.js" */
/** @import { Series, Values } from "./chart.js" */
/** @import { Route } from "./route.js" */
/** @typedef {Record<"observed" | "predicted" | "ahead" | "lower" | "upper" | "unusual", number | null>} Cells */

const TITLE = "Observed and predicted";
const DAY = 86400e3;
const SPANS = [
  { span: undefined, name: "Latest", length: 0 },
  { span: "day", name: "Day", length: DAY },
  { span: "week", name: "Week", length: 7 * DAY },
  { span: "month", name: "Month", length: 30 * DAY },
];

/**
 * All that the chart shows, in the order of time. An unusual reading that is no point of the line is one by itself.
 * @param {Detail} detail
 * @returns {({ at: number } & Partial<Cells>)[]}
 */
function pointsOf({ past, ahead, latest, unusual, mean_seconds: mean }) {
  const future = latest?.curve ?? ahead.map((point) => ({ ...point, value: point.predicted }));
  /** @type {ReturnType<typeof pointsOf>} */
  const points = past.map(({ time, ...cells }) => ({ at: moment(time), ...cells }));
  const start = (points[0]?.at ?? Infinity) - 1000 * (mean ?? 0);
  for (const { time, value } of unusual.filter(({ time }) => moment(time) >= start)) {
    const own = points.find(({ at, observed }) => at === moment(time) && observed === value);
    if (own) own.unusual = value;
    else points.push({ at: moment(time), unusual: value });
  }
  points.push(...future.map(({ time, value, lower, upper }) => ({ at: moment(time), ahead: value, lower, upper })));
  return points.sort((a, b) => a.at - b.at);
}

/** @param {Route} route */
function spanLinks(route) {
  const choices = SPANS.map(({ span, name }) =>
    h("a.filter", { href: link({ ...route, span }), "aria-current": span === route.span }, h("span.badge", {}, name)),
  );
  return h("nav.heading", { "aria-label": "Span" }, choices);
}

/**
 * @param {Detail} detail
 * @param {Route} route
 */
function note({ past }, route) {
  const length = SPANS.find(({ span }) => span === route.span)?.length;
  if (!length || past.length === 0) return "Each prediction was made before angd saw the value.";
  const [first, last] = [past[0], past[past.length - 1]].map(({ time }) => moment(time));
  const reach =
    last - first < 0.9 * length ? `All of the history, from ${clock(first)}` : `The ${route.span} up to ${clock(last)}`;
  return `${reach}. Only the latest predictions are kept.`;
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
  /** @type {(name: keyof Cells) => Values} */
  const column = (name) => points.map((point) => point[name] ?? null);
  const observed = detail.mean_seconds ? `Observed (mean of ${duration(detail.mean_seconds)})` : "Observed";
  /** @type {Series[]} */
  const lines = [
    { name: "90% interval", look: "interval", values: column("lower"), upper: column("upper") },
    { name: model.kind === "forecast" ? "Forecast ahead" : "Not yet observed", look: "ahead", values: column("ahead") },
    { name: "Predicted", look: "predicted", values: column("predicted") },
    { name: observed, look: "observed", values: column("observed") },
  ];
  // The rings have no say in the axis, or one wild reading would flatten the rest.
  const values = lines.flatMap((one) => [...one.values, ...(one.upper ?? [])]).filter((value) => value !== null);
  if (values.length === 0) return card(TITLE, "The chart starts with the first prediction.");

  const steps = model.kind === "classifier";
  const axis = steps ? classAxis(model.classes) : valueAxis(values);
  const error = instance.score?.error || grain(axis);
  const format = (/** @type {number} */ value) => (steps ? model.classes[value] : amount(model, value, error));
  const rings = column("unusual");
  const keys = rings.some((value) => value !== null) ? "← →; N and P go to the next and previous ring" : "← →";
  const forecasts = model.kind === "forecast" && points.some((point) => "ahead" in point);
  return card(
    TITLE,
    note(detail, route),
    spanLinks(route),
    chart({
      title: TITLE,
      times: points.map((point) => point.at),
      series: [...lines, { name: "Unusual reading", look: "anomaly", marks: true, values: rings }],
      axis,
      format,
      height: steps ? Math.max(160, 26 * axis.ticks.length) : 260,
      now: forecasts ? points.findLast((point) => "observed" in point)?.at : undefined,
      hint: `Point at the chart, or use ${keys}.`,
      steps,
      shaded: spans(detail.watched?.alarms ?? []),
    }),
    unusualList(detail.unusual, format),
  );
}
