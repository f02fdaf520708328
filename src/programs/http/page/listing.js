// One model's instances, with search, filters, orders and pages.

import { h, typed } from "./dom.js";
import { clock, count, figure, moment, zoneNote } from "./format.js";
import { droppedCard, filterLinks, overallVerdict, problemLines, table } from "./models.js";
import { amend, link, pageOf, pagesOf } from "./route.js";

/** @import { Model, Overview } from "./api.js" */
/** @import { Column } from "./models.js" */
/** @import { Route } from "./route.js" */

/**
 * A way to sort a model's instances, with the column that shows what it goes by.
 * @typedef {object} Order
 * @property {string} [sort]
 * @property {string} name
 * @property {(model: Model) => boolean} fits
 * @property {Column} [column]
 */

/** @type {Order[]} */
const ORDERS = [
  { name: "Name", fits: () => true },
  { sort: "error", name: "Largest error", fits: (model) => model.kind !== "watch" },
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

/**
 * @param {Model} model
 * @param {Route} route
 */
function pager(model, route) {
  const page = pageOf(route);
  const pages = pagesOf(model);
  /** @type {(text: string, to: number) => Element} */
  const turn = (text, to) =>
    h("a.button", { href: link({ ...route, page: String(to) }), "aria-disabled": to === page }, text);
  return h(
    "nav.pager",
    { "aria-label": "Pages", hidden: pages === 1 },
    turn("Previous", Math.max(page - 1, 1)),
    h("span", {}, `Page ${count(page)} of ${count(pages)}`),
    turn("Next", Math.min(page + 1, pages)),
  );
}

/**
 * @param {Overview} overview
 * @param {Route} route
 */
export function listing({ models, now, edits_models: mayEdit }, route) {
  const [model] = models;
  const all = link({ model: model.name, search: route.search, sort: route.sort });
  const search = h("input", {
    id: "search",
    type: "search",
    value: route.search,
    placeholder: "Search instances",
    "aria-label": "Search instances",
    autocomplete: "off",
    oninput: (event) => amend({ search: typed(event), page: undefined }),
  });
  const order = ORDERS.find(({ sort }) => sort === route.sort);
  const nothing = model.instance_count > 0 ? "No instance matches." : model.census;
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, model.name),
      mayEdit && h("a.button.last", { href: link({ edit: model.name }) }, "Edit"),
    ),
    h("div", {}, h("p.note", {}, `${model.purpose}. ${zoneNote()}.`)),
    h(
      "section.card",
      { "data-key": "instances" },
      h(
        "div.heading",
        {},
        search,
        h(
          "a.filter",
          { href: all, "aria-current": !route.state },
          h("span.badge", {}, `All ${count((model.found ?? model).instance_count)}`),
        ),
        filterLinks(model, route),
      ),
      h("div", {}, problemLines(model), overallVerdict(model)),
      sortLinks(model, route),
      h(
        "div",
        { id: "list", tabindex: -1, role: "group", "aria-label": "Instances" },
        model.instances.length > 0 ? table(model, now, order?.column) : h("p.empty", {}, nothing),
      ),
      pager(model, route),
    ),
    droppedCard(model.dropped),
  ];
}
