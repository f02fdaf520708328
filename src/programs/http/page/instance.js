// One instance: its figures, its charts, and what its predictions rest on.

import { watchedCard } from "./alarms.js";
import { chart } from "./chart.js";
import { commandsCard } from "./commands.js";
import { card, h } from "./dom.js";
import { amount, clock, count, countsMistakes, errorOf, figure, moment, percent, prediction } from "./format.js";
import { badge, droppedCard, problemLines, verdictLine } from "./models.js";
import { predictionsCard } from "./predictions.js";
import { valueAxis } from "./scale.js";
import { themeCards, unusualLines } from "./themes.js";

/** @import { CloseUp, Detail, Instance, Model, Prediction, Total } from "./api.js" */
/** @import { Values } from "./chart.js" */
/** @import { Child } from "./dom.js" */
/** @import { Route } from "./route.js" */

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
  const { probability = null, time, earliest, latest: last } = latest?.crossing ?? {};
  const at = (/** @type {string} */ stamp) => clock(moment(stamp));
  const span = earliest && last && earliest !== last ? ` (${at(earliest)} to ${at(last)})` : "";
  return [
    day("Rest of today", latest?.totals?.today),
    day("Tomorrow", latest?.totals?.tomorrow),
    probability !== null &&
      tile(
        `Chance of going ${model.threshold}`,
        percent(probability),
        time ? `around ${at(time)}${span}` : "within the horizon",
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
  const error = tile(
    model.kind === "themes" ? "Wrong guesses" : model.kind === "classifier" ? "Wrong answers" : "Typical error",
    score ? errorOf(model, score.error) : "–",
    score ? `the baseline's is ${errorOf(model, score.baseline)}` : "not scored yet",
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
    tile(name, prediction(model, instance), bounds.length > 0 && `likely ${bounds.join(" to ")}`),
    schedule(model, latest),
    error,
    coverage !== null && tile("Inside the interval", percent(coverage), "it aims for 90%"),
    far !== null && tile("From the fleet", `${figure(far, 2)} × usual`, "how far off the fleet's model is here"),
    readings,
    learned,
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
  const label = countsMistakes(model)
    ? (/** @type {string} */ _, /** @type {number} */ share) => percent(share)
    : undefined;
  return card(
    title,
    model.kind === "themes"
      ? "Lower is better. Before a message is learned, one of its words is hidden and guessed from the others."
      : "Lower is better. The baseline is the best of the simple guesses.",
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

/**
 * @param {Instance} instance
 * @param {Detail} detail
 */
function importance({ verdict }, { importance }) {
  const title = "What matters most";
  if (!verdict?.beats_baseline || importance.length === 0) return false;
  return card(title, "How much each input moves the prediction.", bars(importance));
}

/**
 * @param {CloseUp} closeUp
 * @param {Route} route
 */
export function instanceView(closeUp, route) {
  const { detail } = closeUp;
  const [model] = closeUp.models;
  const [instance] = model.instances;
  const alarmed = instance.watch?.alarm?.state === "on";
  const watched = detail.watched && watchedCard(detail.watched);
  const commands = closeUp.takes_commands && instance.watch && commandsCard(instance.watch, route);
  const chances = Object.entries(detail.latest?.probabilities ?? {});
  const charts = detail.themes
    ? [themeCards(detail.themes), unusualLines(detail.themes), errors(model, detail)]
    : [
        predictionsCard(model, instance, detail, route),
        h(
          "div.cards",
          { "data-key": "cards" },
          errors(model, detail),
          importance(instance, detail),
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
      h("h1", {}, instance.name || model.name),
      badge(alarmed ? "stale" : instance.state, instance.activity),
      instance.unusual && badge("stale", "The last reading was unusual"),
    ),
    h(
      "div",
      {},
      h("p.note", {}, model.purpose, instance.node && `. It is on the node ${instance.node}`),
      verdictLine(instance.verdict),
      problemLines(model),
    ),
    alarmed && commands,
    alarmed && watched,
    tiles(model, instance, detail),
    ...(model.kind === "watch" ? [] : charts),
    !alarmed && watched,
    !alarmed && commands,
    droppedCard(instance.dropped),
  ];
}
