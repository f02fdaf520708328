// One instance: its figures, its charts, and what its predictions rest on.

import { spans, watchedCard } from "./alarms.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { amount, clock, count, errorOf, figure, moment, percent, prediction } from "./format.js";
import { badge, droppedCard, verdictLine } from "./models.js";
import { classAxis, valueAxis } from "./scale.js";

/** @import { CloseUp, Detail, Instance, Model, Point, Prediction, Themes, Total } from "./api.js" */
/** @import { Series, Values } from "./chart.js" */
/** @import { Child } from "./dom.js" */

/** @type {(title: string, note: string, ...content: Child[]) => Element} */
const card = (title, note, ...content) => h("section.card", {}, h("h2", {}, title), h("p.note", {}, note), content);

/** @type {(name: string, value: string, note: Child) => Element} */
const tile = (name, value, note) =>
  h("div.card", {}, h("dt", {}, name), h("dd.figure", {}, value), h("dd.note", {}, note));

/** @param {Values} values */
const known = (values) => values.filter((value) => value !== null);

/**
 * What a curve adds up to, and whether it gets to the threshold.
 * @param {Model} model
 * @param {Prediction | null} latest
 */
function schedule(model, latest) {
  /** @type {(name: string, total: Total | undefined) => Child} */
  const day = (name, total) => {
    if (!total) return false;
    const error = (total.upper ?? total.value) - total.value;
    const [value, ...bounds] = known([total.value, total.lower, total.upper]).map((sum) =>
      amount({ unit: model.total_unit }, sum, error),
    );
    return tile(name, value, bounds.length > 0 && `likely ${bounds.join(" to ")}`);
  };
  const { probability = null, time = null } = latest?.crossing ?? {};
  return [
    day("Rest of today", latest?.totals?.today),
    day("Tomorrow", latest?.totals?.tomorrow),
    probability !== null &&
      tile(
        `Chance of going ${model.threshold}`,
        percent(probability),
        time ? `likeliest at ${clock(moment(time))}` : "within the horizon",
      ),
  ];
}

/**
 * @param {Model} model
 * @param {Instance} instance
 * @param {Detail} detail
 */
function tiles(model, instance, { latest }) {
  const { score, last_reading: last, fleet_distance: far } = instance;
  const readings = tile("Readings", count(instance.readings), last ? `the last at ${clock(moment(last))}` : "none yet");
  const fallbacks = instance.fallbacks > 0 ? `; fallbacks to good weights: ${count(instance.fallbacks)}` : "";
  const learned = tile("Learned", count(instance.learned), `samples, in pass ${count(instance.pass)}${fallbacks}`);
  if (model.kind === "watch") return h("dl.tiles", {}, readings);
  if (model.kind === "themes") return h("dl.tiles", {}, readings, learned);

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
    tile(name, prediction(model, instance), bounds.length > 0 && `likely ${bounds.join(" to ")}`),
    schedule(model, latest),
    tile(
      model.kind === "classifier" ? "Wrong answers" : "Typical error",
      score ? errorOf(model, score.error) : "–",
      score ? `the baseline's is ${errorOf(model, score.baseline)}` : "not scored yet",
    ),
    coverage !== null && tile("Inside the interval", percent(coverage), "it aims for 90%"),
    far !== null && tile("From the fleet", `${figure(far, 2)} × usual`, "how far off the fleet's model is here"),
    readings,
    learned,
  );
}

/**
 * @param {Model} model
 * @param {Instance} instance
 * @param {CloseUp} closeUp
 */
function predictions(model, instance, { detail, anomaly_threshold: threshold }) {
  const title = "Observed and predicted";
  const curve = detail.latest?.curve?.map(({ value, ...rest }) => ({
    ...rest,
    predicted: value,
    observed: null,
    anomaly: null,
  }));
  const ahead = new Set(curve ?? detail.ahead);
  const points = [...detail.past, ...ahead].map((point) => ({
    ...point,
    at: moment(point.time),
    ahead: ahead.has(point),
  }));
  points.sort((a, b) => a.at - b.at);
  const lastPast = points.findLast((point) => !point.ahead);
  /** @type {(pick: (point: Point & { ahead: boolean }) => number | null) => Values} */
  const column = (pick) => points.map(pick);
  /** @type {Series[]} */
  const series = [
    { name: "90% interval", look: "interval", values: column((p) => p.lower), upper: column((p) => p.upper) },
    {
      name: model.kind === "forecast" ? "Forecast ahead" : "Not yet observed",
      look: "ahead",
      values: column((p) => (p.ahead ? p.predicted : null)),
    },
    { name: "Predicted", look: "predicted", values: column((p) => (p.ahead ? null : p.predicted)) },
    { name: "Observed", look: "observed", values: column((p) => p.observed) },
    {
      name: "Unusual",
      look: "anomaly",
      marks: true,
      values: column((p) => ((p.anomaly ?? 0) >= threshold ? p.observed : null)),
    },
  ];
  const values = known(series.flatMap((one) => [...one.values, ...(one.upper ?? [])]));
  if (values.length === 0) return card(title, "The chart starts with the first prediction.");
  const steps = model.kind === "classifier";
  return card(
    title,
    "Each prediction was made before angd saw the value. Point at the chart, or use the arrow keys.",
    chart({
      title,
      times: points.map((point) => point.at),
      series,
      axis: steps ? classAxis(model.classes) : valueAxis(values),
      format: (value) => (steps ? model.classes[value] : amount(model, value, instance.score?.error)),
      height: steps ? 160 : 260,
      now: ahead.size > 0 && model.kind === "forecast" ? lastPast?.at : undefined,
      steps,
      shaded: spans(detail.watched?.alarms ?? []),
    }),
  );
}

/**
 * @param {Model} model
 * @param {Detail} detail
 */
function errors(model, { scores }) {
  const title = "Error over time";
  if (scores.length < 2) return card(title, "The chart starts once enough predictions have met their readings.");
  const [own, baseline] = [scores.map(([, score]) => score.error), scores.map(([, score]) => score.baseline)];
  const label =
    model.kind === "classifier" ? (/** @type {string} */ _, /** @type {number} */ share) => percent(share) : undefined;
  return card(
    title,
    "Lower is better. The baseline is the best of the simple guesses.",
    chart({
      title,
      times: scores.map(([time]) => moment(time)),
      series: [
        { name: "Baseline", look: "baseline", values: baseline },
        { name: "angd", look: "predicted", values: own },
      ],
      axis: valueAxis([0, ...own, ...baseline], label),
      format: (error) => errorOf(model, error),
      height: 160,
    }),
  );
}

/** @param {[string, number][]} shares */
function bars(shares) {
  const MOST = 12;
  const bar = (/** @type {[string, number]} */ [name, share]) =>
    h(
      "li",
      {},
      h("span", {}, name),
      h("span.muted", {}, `${Math.round(100 * share)}%`),
      h("svg", { "aria-hidden": true }, h("rect", { width: `${(100 * share).toFixed(1)}%`, height: "100%" })),
    );
  const largest = shares.toSorted((a, b) => b[1] - a[1]).slice(0, MOST);
  return h("ul.bars", {}, largest.map(bar));
}

/** @param {Detail} detail */
function importance({ importance }) {
  const title = "What matters most";
  if (importance.length === 0) return card(title, "This shows once the model has learned something.");
  return card(title, "How much each input moves the prediction.", bars(importance));
}

/**
 * One small chart for each theme, all on one scale.
 * @param {Themes} themes
 */
function themeCards({ words, shares }) {
  if (shares.length === 0) return card("Themes", "They show after the first batch of messages.");
  const times = shares.map(([time]) => moment(time));
  const high = Math.ceil(10 * Math.max(...shares.map(([, all]) => Math.max(...all)))) / 10;
  const cards = words.map((top, theme) => {
    const values = shares.map(([, all]) => all[theme]);
    const mean = values.reduce((sum, share) => sum + share) / values.length;
    const title = `Theme ${theme}`;
    return h(
      "section.card",
      {},
      h("div.heading", {}, h("h2", {}, title), h("span.muted", {}, `${Math.round(100 * mean)}% on average`)),
      h(
        "ul.words",
        {},
        top.map((word) => h("li", {}, word)),
      ),
      chart({
        title,
        times,
        series: [{ name: "Share", look: "predicted", values }],
        axis: { low: 0, high, ticks: [0, high].map((share) => [share, percent(share)]) },
        format: (share) => `${Math.round(100 * share)}%`,
        height: 64,
      }),
    );
  });
  const note = h(
    "p.note",
    {},
    "A theme is a group of words that come together. Each chart is its share of the messages.",
  );
  return h("div", {}, note, h("div.cards", {}, cards));
}

/** @param {Themes} themes */
function unusualLines({ unusual }) {
  const item = (/** @type {[string, string]} */ [time, line]) =>
    h("li", {}, h("b", {}, clock(moment(time))), h("code", {}, line));
  return (
    unusual.length > 0 &&
    card("Unusual lines", "The latest that were unlike the others.", h("ul.dropped", {}, unusual.map(item)))
  );
}

/** @param {CloseUp} closeUp */
export function instanceView(closeUp) {
  const { detail } = closeUp;
  const [model] = closeUp.models;
  const [instance] = model.instances;
  const alarmed = instance.watch?.alarm?.state === "on";
  const watched = detail.watched && watchedCard(detail.watched);
  const chances = Object.entries(detail.latest?.probabilities ?? {});
  const charts = detail.themes
    ? [themeCards(detail.themes), unusualLines(detail.themes)]
    : [
        predictions(model, instance, closeUp),
        h(
          "div.cards",
          {},
          errors(model, detail),
          importance(detail),
          instance.following.length > 0 &&
            card(
              "Dead time and lag",
              "How long the target takes to follow its inputs.",
              ...instance.following.map((sentence) => h("p", {}, `${sentence}.`)),
            ),
          chances.length > 0 &&
            card("How sure it is", "The chance of each class, in the latest prediction.", bars(chances)),
        ),
      ];
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, instance.key || model.name),
      badge(alarmed ? "stale" : instance.state, instance.activity),
      instance.unusual && badge("stale", "The last reading was unusual"),
    ),
    h("div", {}, h("p.note", {}, model.purpose), verdictLine(instance.verdict)),
    alarmed && watched,
    tiles(model, instance, detail),
    ...(model.kind === "watch" ? [] : charts),
    !alarmed && watched,
    droppedCard(instance.dropped),
  ];
}
