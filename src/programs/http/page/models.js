// All models at a glance, and the parts that each view of a model shares.

import { h } from "./dom.js";
import { weatherOffer } from "./editor.js";
import { activity, count, duration, errorOf, moment, prediction, useZone } from "./format.js";
import { nodesCard } from "./nodes.js";
import { IN_ALARM, NO_BETTER, link } from "./route.js";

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
 * @param {string} [text]
 */
export function badge(state, text = STATES[state]) {
  return h(`span.badge.${state}`, {}, text);
}

/** The look of an instance's state. One that predicts without an input needs a look too. @param {Instance} instance */
export function toneOf({ watch, state, waiting_for: lacking }) {
  if (watch?.alarm?.state === "on") return "bad";
  return state === "predicting" && lacking.length > 0 ? "waiting" : state;
}

/**
 * @param {Model} model
 * @param {Instance} instance
 */
export function stateBadge(model, { watch, state }) {
  if (watch?.alarm?.state === "on") return badge("stale", "In alarm");
  return badge(state, model.kind === "watch" && state === "predicting" ? "Armed" : undefined);
}

/**
 * @param {Verdict | null} verdict
 * @param {string | false} past what to put before it, if it no longer holds
 * @param {boolean} several whether it is the mean of several instances' scores
 */
export function verdictLine(verdict, past, several = false) {
  const look = past ? "muted" : verdict?.beats_baseline ? "good" : "poor";
  return verdict && h(`p.verdict.${look}`, {}, past || (several && "Overall: "), verdict.text);
}

/** @param {Model} model */
export function overallVerdict({ verdict, stale, instance_count: all, scored }) {
  const past = 2 * stale > all && `Before ${all === 1 ? "it" : stale === all ? "they" : "most"} went stale: `;
  return verdictLine(verdict, past, scored > 1);
}

/** @param {Model} model */
export function problemLines({ problems, awaited }) {
  return [
    ...problems.map((text) => h("p.problem.bad", {}, text)),
    ...awaited.map((text) => h("p.problem.note", {}, text)),
  ];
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
 * Keeps each number with its unit, and puts the range of a level on a line of its own.
 * @param {string} text
 */
function headline(text) {
  const [main, range] = text.replace(/(?<=\d) (?!to |on )/g, "\u00a0").split(/ (?=on average)/);
  return [main, range && h("small.muted", {}, range)];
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
  const rival = score?.guess === "other_forecast" ? "other forecast" : "baseline";
  const relation = verdict?.beats_baseline ? rival : verdict?.is_worse ? "worse than" : "no better than";
  const quality = score && [
    errorOf(model, score.error),
    h(
      `small.${verdict?.beats_baseline || state === "stale" ? "muted" : "poor"}`,
      {},
      `${relation} ${errorOf(model, score.baseline)}`,
    ),
  ];
  return h(
    "tr",
    { "data-key": key },
    h(
      "th",
      { scope: "row" },
      h("a", { href: link({ model: model.name, key }) }, name || model.name),
      h(`small.state.${toneOf(instance)}`, {}, activity(instance)),
      silence && h("small.muted", {}, `Last heard ${silence} ago`),
    ),
    model.kind !== "watch" &&
      h(
        typeof instance.value === "string" ? "td.text" : "td",
        {},
        instance.headline ? headline(instance.headline) : prediction(model, instance),
        instance.unusual && h("small.bad", {}, "unusual reading"),
      ),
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
  useZone(model.timezone);
  return h(
    "table.instances",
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
 * A link to the instances in each state, and to those in alarm or no better than the baseline, if the search finds any.
 * @param {Model} model
 * @param {Route} route
 */
export function filterLinks(model, route) {
  const counts = model.found ?? { ...model, in_alarm: model.watch?.up ?? 0 };
  const filters = /** @type {(keyof typeof counts & (State | "no_better" | "in_alarm"))[]} */ ([
    IN_ALARM,
    ...Object.keys(STATES),
    NO_BETTER,
  ]);
  return filters
    .filter(
      (state) => state === route.state || (counts[state] > 0 && (state !== NO_BETTER || model.instance_count > 1)),
    )
    .map((state) => {
      const href = link({ model: model.name, search: route.search, sort: route.sort, state });
      const armed = model.kind === "watch" && state === "predicting";
      const text = `${count(counts[state])} ${armed ? "armed" : state.replace("_", " ")}`;
      // Green would say that all is well.
      const calm = counts.in_alarm > 0 ? "plain" : state;
      const look = { no_better: "waiting", in_alarm: "bad", predicting: calm }[/** @type {string} */ (state)] ?? state;
      const attributes = { href, "data-key": state, "aria-current": state === route.state };
      return h("a.filter", attributes, h(`span.badge.${look}`, {}, text));
    });
}

/**
 * @param {Model} model
 * @param {string} now
 * @param {boolean} mayEdit
 */
function card(model, now, mayEdit) {
  const href = link({ model: model.name });
  const dropped = model.dropped.reduce((sum, one) => sum + one.count, 0);
  const more = model.instance_count > model.instances.length;
  const links = [
    more && h("a", { href }, `All ${count(model.instance_count)} instances`),
    mayEdit && h("a", { href: link({ edit: model.name }), "aria-label": `Edit ${model.name}` }, "Edit"),
    dropped > 0 && h("a.muted", { href }, `${count(dropped)} dropped`),
  ];
  return h(
    model.problems.length > 0 || model.watch?.up ? "section.card.troubled" : "section.card",
    { "data-key": model.name },
    h(
      "div.heading",
      {},
      h("h2", {}, h("a", { href }, model.name)),
      model.problems.length > 0 && badge("stale", "Check the config"),
      model.instance_count === 0 && model.problems.length === 0 && badge("waiting"),
      filterLinks(model, {}),
    ),
    h("p.note", {}, model.purpose),
    h("div", {}, problemLines(model), overallVerdict(model)),
    model.instance_count > 0 ? table(model, now) : h("p.empty", {}, model.census),
    h("p.links", {}, links),
  );
}

/** @param {Overview} overview */
export function glance({ models, now, health, edits_models: mayEdit }) {
  const cards = models.map((model) => card(model, now, mayEdit));
  const none = h(
    "p.empty",
    {},
    "The config has no model yet. ",
    h("code", {}, "angd scan"),
    " writes some for your devices.",
  );
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, "Models"),
      mayEdit && h("a.button.last", { href: link({ edit: "" }) }, "Add a model"),
    ),
    models.length > 0 ? h("div.cards", {}, cards) : none,
    mayEdit && health.weather === "home_assistant" && weatherOffer(),
    health.cluster && nodesCard(health.cluster),
  ];
}
