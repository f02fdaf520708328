// All models at a glance, and the parts that each view of a model shares.

import { h } from "./dom.js";
import { count, duration, errorOf, moment, prediction } from "./format.js";
import { nodesCard } from "./nodes.js";
import { NO_BETTER, link } from "./route.js";

/** @import { Dropped, Instance, Model, Overview, State, Verdict } from "./api.js" */
/** @import { Route } from "./route.js" */

/** @type {Record<State, string>} */
const STATES = { predicting: "Predicting", warming_up: "Warming up", waiting: "Waiting", stale: "Stale" };

/** The kinds that have others than a prediction and an error. @type {Record<string, string[]>} */
const COLUMNS = { themes: ["Latest theme", "Wrong guesses"], watch: [] };

/** @typedef {{ name: string, text: (instance: Instance) => string }} Column */

/** @type {Record<string, string>} */
const REASONS = {
  malformed: "Not in the model's format",
  too_large: "Too large",
  no_field: "Without the field",
  missing: "Reported as missing",
  invalid: "Not a valid value",
  out_of_range: "Out of range",
  bad_time: "Bad timestamp, so the arrival time was used",
  late: "Too late",
  repeated: "Repeated",
  no_birth: "Without its Sparkplug birth",
  gap: "A gap in a Sparkplug node's messages",
  limit: "Past the limit of instances or memory",
  panic: "The model failed on it",
  not_finite: "Its prediction was not finite",
};

/**
 * @param {State} state
 * @param {string} text
 */
export function badge(state, text = STATES[state]) {
  return h(`span.badge.${state}`, {}, text);
}

/**
 * @param {Verdict | null} verdict
 * @param {boolean} several whether it is the mean of several instances' scores
 */
export function verdictLine(verdict, several = false) {
  return (
    verdict && h(`p.verdict.${verdict.beats_baseline ? "good" : "poor"}`, {}, several && "Overall: ", verdict.text)
  );
}

/** @param {Model} model */
export function problemLines({ problems }) {
  return problems.map((text) => h("p.problem.bad", {}, text));
}

/** @param {Dropped[]} dropped */
export function droppedCard(dropped) {
  const item = (/** @type {Dropped} */ one) =>
    h("li", {}, h("b", {}, REASONS[one.reason] ?? one.reason), `: ${count(one.count)}`, h("code", {}, one.example));
  const note = h("p.note", {}, "Messages and values that were not used, each with the latest example.");
  return (
    dropped.length > 0 && h("section.card", {}, h("h2", {}, "Dropped"), note, h("ul.dropped", {}, dropped.map(item)))
  );
}

/**
 * @param {Model} model
 * @param {Instance} instance
 * @param {string} now
 * @param {Column | undefined} extra
 */
function row(model, instance, now, extra) {
  const { key, name, state, score, verdict, last_reading: last } = instance;
  const silence = state === "stale" && last && duration(Math.max(moment(now) - moment(last), 0) / 1000);
  const look = instance.watch?.alarm?.state === "on" ? "bad" : state;
  const relation = verdict?.beats_baseline ? "baseline" : verdict?.is_worse ? "worse than" : "no better than";
  const quality = score && [
    errorOf(model, score.error),
    h(`small.${verdict?.beats_baseline ? "muted" : "poor"}`, {}, `${relation} ${errorOf(model, score.baseline)}`),
  ];
  return h(
    "tr",
    { "data-key": key },
    h(
      "th",
      { scope: "row" },
      h("a", { href: link({ model: model.name, key }) }, name || model.name),
      h(`small.state.${look}`, {}, instance.activity),
      silence && h("small.muted", {}, `Last heard ${silence} ago`),
    ),
    model.kind !== "watch" &&
      h("td", {}, prediction(model, instance), instance.unusual && h("small.bad", {}, "unusual reading")),
    model.kind !== "watch" && h("td", {}, quality ?? "–"),
    extra && h("td", {}, extra.text(instance)),
  );
}

/**
 * @param {Model} model
 * @param {string} now
 * @param {Column} [extra]
 */
export function table(model, now, extra) {
  const columns = ["Instance", ...(COLUMNS[model.kind] ?? ["Prediction", "Error"])];
  if (extra) columns.push(extra.name);
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      {},
      model.instances.map((instance) => row(model, instance, now, extra)),
    ),
  );
}

/**
 * A link to the instances in each state, and to those no better than the baseline, if the search finds any.
 * @param {Model} model
 * @param {Route} route
 */
export function filterLinks(model, route) {
  const counts = model.found ?? model;
  const filters = /** @type {(State | typeof NO_BETTER)[]} */ ([...Object.keys(STATES), NO_BETTER]);
  return filters
    .filter(
      (state) => state === route.state || (counts[state] > 0 && (state !== NO_BETTER || model.instance_count > 1)),
    )
    .map((state) => {
      const href = link({ model: model.name, search: route.search, sort: route.sort, state });
      const armed = model.kind === "watch" && state === "predicting";
      const word = state === NO_BETTER ? "no better" : armed ? "armed" : STATES[state].toLowerCase();
      const text = `${count(counts[state])} ${word}`;
      const look = state === NO_BETTER ? "waiting" : state;
      return h("a.filter", { href, "data-key": state, "aria-current": state === route.state }, badge(look, text));
    });
}

/**
 * @param {Model} model
 * @param {string} now
 */
function card(model, now) {
  const href = link({ model: model.name });
  const dropped = model.dropped.reduce((sum, one) => sum + one.count, 0);
  const more = model.instance_count > model.instances.length;
  const links = [
    more && h("a", { href }, `All ${count(model.instance_count)} instances`),

    dropped > 0 && h("a.muted", { href }, `${count(dropped)} dropped`),
  ];
  return h(
    model.problems.length > 0 ? "section.card.troubled" : "section.card",
    { "data-key": model.name },
    h(
      "div.heading",
      {},
      h("h2", {}, h("a", { href }, model.name)),
      model.problems.length > 0 && badge("stale", "Check the config"),
      filterLinks(model, {}),
    ),
    h("p.note", {}, model.purpose),
    h("div", {}, problemLines(model), verdictLine(model.verdict, model.scored > 1)),
    model.instance_count > 0 ? table(model, now) : h("p.empty", {}, model.census),
    h("p.links", {}, links),
  );
}

/** @param {Overview} overview */
export function glance({ models, now, health }) {
  const cards = models.map((model) => card(model, now));
  const none = h(
    "p.empty",
    {},
    "The config has no model yet. ",
    h("code", {}, "angd scan"),
    " writes some for your devices.",
  );
  return [
    h("h1", {}, "Models"),
    models.length > 0 ? h("div.cards", {}, cards) : none,
    health.cluster && nodesCard(health.cluster),
  ];
}
