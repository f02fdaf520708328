// All models at a glance, and one model's instances with search and paging.

import { h } from "./dom.js";
import { clock, count, errorOf, figure, moment, prediction } from "./format.js";
import { PAGE_SIZE, link, pageOf } from "./route.js";

/** @import { Dropped, Instance, Model, State, Verdict } from "./api.js" */
/** @import { Route } from "./route.js" */

/** @type {Record<State, string>} */
const STATES = { predicting: "Predicting", warming_up: "Warming up", waiting: "Waiting", stale: "Stale" };

/** The kinds that have no error to show. @type {Record<string, string[]>} */
const COLUMNS = { themes: ["Latest theme"], watch: [] };

/**
 * A way to sort a model's instances, with the column that shows what it goes by.
 * @typedef {object} Order
 * @property {string} [sort]
 * @property {string} name
 * @property {(model: Model) => boolean} fits
 * @property {{ name: string, text: (instance: Instance) => string }} [column]
 */

/** @type {Order[]} */
const ORDERS = [
  { name: "Name", fits: () => true },
  { sort: "error", name: "Largest error", fits: (model) => !(model.kind in COLUMNS) },
  {
    sort: "fleet",
    name: "Least like the fleet",
    fits: (model) => model.fleet,
    column: {
      name: "From the fleet",
      text: ({ fleet_distance: far }) => (far === null ? "–" : `${figure(far, 2)} × usual`),
    },
  },
  {
    sort: "silence",
    name: "Longest silent",
    fits: () => true,
    column: { name: "Last heard", text: ({ last_reading: last }) => (last ? clock(moment(last)) : "never") },
  },
];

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
 * @param {Order | undefined} order
 */
function row(model, instance, order) {
  const { key, state, score, verdict } = instance;
  const look = instance.watch?.alarm?.state === "on" ? "bad" : state;
  const relation = verdict?.beats_baseline ? "baseline" : verdict?.is_worse ? "worse than" : "no better than";
  const quality = score && [
    errorOf(model, score.error),
    h(`small.${verdict?.beats_baseline ? "muted" : "poor"}`, {}, `${relation} ${errorOf(model, score.baseline)}`),
  ];
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      h("a", { href: link({ model: model.name, key }) }, key || model.name),
      h(`small.state.${look}`, {}, instance.activity),
    ),
    model.kind !== "watch" &&
      h("td", {}, prediction(model, instance), instance.unusual && h("small.bad", {}, "unusual reading")),
    !(model.kind in COLUMNS) && h("td", {}, quality ?? "–"),
    order?.column && h("td", {}, order.column.text(instance)),
  );
}

/**
 * @param {Model} model
 * @param {Order} [order]
 */
function table(model, order) {
  const columns = ["Instance", ...(COLUMNS[model.kind] ?? ["Prediction", "Error"])];
  if (order?.column) columns.push(order.column.name);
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
      model.instances.map((instance) => row(model, instance, order)),
    ),
  );
}

/**
 * A link to the instances in each state that has any.
 * @param {Model} model
 * @param {Route} route
 */
function stateLinks(model, route) {
  const states = /** @type {State[]} */ (Object.keys(STATES));
  return states
    .filter((state) => model[state] > 0 || state === route.state)
    .map((state) => {
      const href = link({ model: model.name, search: route.search, sort: route.sort, state });
      const word = model.kind === "watch" && state === "predicting" ? "armed" : STATES[state].toLowerCase();
      const text = `${count(model[state])} ${word}`;
      return h("a.filter", { href, "aria-current": state === route.state }, badge(state, text));
    });
}

/**
 * @param {Model} model
 * @param {Route} route
 */
function sortLinks(model, route) {
  const choice = (/** @type {Order} */ { sort, name }) =>
    h(
      "a.filter",
      { href: link({ ...route, sort, page: undefined }), "aria-current": sort === route.sort },
      h("span.badge", {}, name),
    );
  const choices = ORDERS.filter((order) => order.fits(model)).map(choice);
  return h(
    "nav.heading",
    { "aria-label": "Order", hidden: model.instance_count < 2 },
    h("span.muted", {}, "Sort by"),
    choices,
  );
}

/** @param {Model} model */
function card(model) {
  const href = link({ model: model.name });
  const dropped = model.dropped.reduce((sum, one) => sum + one.count, 0);
  const more = model.instance_count > model.instances.length;
  const links = [
    more && h("a", { href }, `All ${count(model.instance_count)} instances`),
    more && model.no_better > 0 && h("span.poor", {}, `${count(model.no_better)} no better than the baseline`),
    dropped > 0 && h("a.muted", { href }, `${count(dropped)} dropped`),
  ];
  return h(
    "section.card",
    {},
    h("div.heading", {}, h("h2", {}, h("a", { href }, model.name)), stateLinks(model, {})),
    h("p.note", {}, model.purpose),
    verdictLine(model.verdict, model.instance_count > 1),
    model.instance_count > 0 ? table(model) : h("p.empty", {}, model.census),
    h("p.links", {}, links),
  );
}

/** @param {Model[]} models */
export function glance(models) {
  const none = h(
    "p.empty",
    {},
    "The config has no model yet. ",
    h("code", {}, "angd scan"),
    " writes some for your devices.",
  );
  return [h("h1", {}, "Models"), models.length > 0 ? h("div.cards", {}, models.map(card)) : none];
}

/**
 * @param {Model} model
 * @param {Route} route
 */
function pager(model, route) {
  const page = pageOf(route);
  const pages = Math.max(1, Math.ceil(model.matching / PAGE_SIZE));
  /** @type {(text: string, to: number) => Element} */
  const turn = (text, to) =>
    h("a.button", { href: link({ ...route, page: String(to) }), "aria-disabled": to === page }, text);
  return h(
    "nav.pager",
    { "aria-label": "Pages", hidden: pages === 1 && page === 1 },
    turn("Previous", Math.min(Math.max(page - 1, 1), pages)),
    h("span", {}, `Page ${count(page)} of ${count(pages)}`),
    turn("Next", Math.min(page + 1, pages)),
  );
}

/**
 * @param {Model} model
 * @param {Route} route
 */
export function listing(model, route) {
  const all = link({ model: model.name, search: route.search, sort: route.sort });
  const search = h("input", {
    id: "search",
    type: "search",
    value: route.search,
    placeholder: "Search instances",
    "aria-label": "Search instances",
    autocomplete: "off",
  });
  const order = ORDERS.find(({ sort }) => sort === route.sort);
  const nothing = model.instance_count > 0 ? "No instance matches." : model.census;
  return [
    h("h1", {}, model.name),
    h("p.note", {}, model.purpose),
    h(
      "section.card",
      {},
      h(
        "div.heading",
        {},
        search,
        h(
          "a.filter",
          { href: all, "aria-current": !route.state },
          h("span.badge", {}, `All ${count(model.instance_count)}`),
        ),
        stateLinks(model, route),
      ),
      h("div", {}, verdictLine(model.verdict, model.instance_count > 1)),
      sortLinks(model, route),
      model.instances.length > 0 ? table(model, order) : h("p.empty", {}, nothing),
      pager(model, route),
    ),
    droppedCard(model.dropped),
  ];
}
