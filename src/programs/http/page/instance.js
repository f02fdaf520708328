// One instance: its figures, its charts, and what its predictions rest on.

import { chart } from "./chart.js";
import { manageCard } from "./commands.js";
import { card, h } from "./dom.js";
import { activity, countsMistakes, errorOf, moment, percent, zoneNote } from "./format.js";
import { badge, droppedCard, problemLines, stateBadge, toneOf, verdictLine } from "./models.js";
import { predictionsCard } from "./predictions.js";
import { responsesCard, whyCard } from "./reasons.js";
import { valueAxis } from "./scale.js";
import { themeCards, unusualLines } from "./themes.js";
import { tiles } from "./tiles.js";
import { alarmsCard, sourcesCard } from "./watch.js";
import { whatIfCard } from "./whatif.js";

/** @import { CloseUp, Detail, Instance, Model } from "./api.js" */
/** @import { Route } from "./route.js" */

/**
 * @param {Model} model
 * @param {Detail} detail
 */
function errors(model, { scores }) {
  const title = "Error over time";
  if (scores.length < 2) return card(title, "The chart starts once enough predictions have met their readings.");
  const [own, baseline] = [scores.map(([, score]) => score.error), scores.map(([, score]) => score.baseline)];
  const isOther = scores[0][1].guess === "other_forecast";
  const label = countsMistakes(model)
    ? (/** @type {string} */ _, /** @type {number} */ share) => percent(share)
    : undefined;
  return card(
    title,
    model.kind === "themes"
      ? "Lower is better. Before a message is learned, one of its words is hidden and guessed from the others."
      : `Lower is better. ${isOther ? "" : "The baseline is the best of the simple guesses."}`,
    chart({
      title,
      times: scores.map(([time]) => moment(time)),
      series: [
        { name: isOther ? "Other forecast" : "Baseline", look: "baseline", values: baseline },
        { name: "angd", look: "predicted", values: own },
      ],
      axis: valueAxis([0, ...own, ...baseline], label),
      format: (error) => errorOf(model, error),
      height: 160,
      joined: true,
      narrow: model.kind !== "themes",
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
  const watch = detail.watched ? [alarmsCard(closeUp, detail.watched), sourcesCard(detail.watched, route)] : [];
  const state = stateBadge(model, instance);
  const chances = Object.entries(detail.latest?.probabilities ?? {});
  const charts = detail.themes
    ? [themeCards(detail.themes), unusualLines(detail.themes), errors(model, detail)]
    : [
        predictionsCard(model, instance, detail, route),
        h(
          "div.cards",
          { "data-key": "cards" },
          detail.latest && detail.answer && whyCard(model, detail.answer),
          errors(model, detail),
          importance(instance, detail),
          responsesCard(model, detail.responses),
          instance.following.length > 0 &&
            card(
              "Dead time and lag",
              "How long the target takes to follow its inputs.",
              ...instance.following.map((sentence) => h("p", {}, `${sentence}.`)),
            ),
          chances.length > 0 &&
            card("How sure it is", "The chance of each class, in the latest prediction.", bars(chances)),
        ),
        detail.latest && whatIfCard(model, detail),
      ];
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, instance.name || model.name),
      state,
      instance.unusual && badge("stale", "The last reading was unusual"),
    ),
    h(
      "div",
      {},
      h("p.note", {}, model.purpose, instance.node && `. It is on the node ${instance.node}`, `. ${zoneNote()}.`),
      instance.activity !== state.textContent && h(`p.state.${toneOf(instance)}`, {}, activity(instance)),
      verdictLine(instance.verdict, instance.state === "stale" && "Before it went stale: "),
      instance.simple_verdict && h("p.note", {}, `Beside the simple guesses: ${instance.simple_verdict.text}`),
      problemLines(model),
    ),
    ...(alarmed ? watch : []),
    tiles(model, instance, detail),
    ...(model.kind === "watch" ? [] : charts),
    ...(alarmed ? [] : watch.toReversed()),
    droppedCard(instance.dropped),
    closeUp.takes_commands && manageCard(model, instance),
  ];
}
