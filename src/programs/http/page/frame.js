// What stands around every view: the tab's title, the header with the state of things, and the footer.

import { h } from "./dom.js";
import { count, duration } from "./format.js";
import { link } from "./route.js";

/** @import { CloseUp, Model, Overview } from "./api.js" */
/** @import { Route } from "./route.js" */

/** @type {(models: Model[], of: (model: Model) => number) => number} */
const total = (models, of) => models.reduce((sum, model) => sum + of(model), 0);

/**
 * How many alarms are up among all that the view covers.
 * @param {Overview | CloseUp} data
 */
export function alarmCount(data) {
  if ("detail" in data) return Number(data.models[0].instances[0].watch?.alarm?.state === "on");
  return total(data.models, (model) => model.watch?.up ?? 0);
}

/**
 * Each thing that is amiss in the view, with its look.
 * @param {Overview | CloseUp} data
 * @returns {[string, string][]}
 */
export function standing(data) {
  const { models, problems } = data;
  const [alarms, stale] = [alarmCount(data), total(models, (model) => model.stale)];
  /** @type {[string, string][]} */
  const found = [];
  if (alarms > 0) found.push(["bad", alarms === 1 ? "1 alarm" : `${count(alarms)} alarms`]);
  if ("detail" in data) {
    if (models[0].instances[0].state === "stale") found.push(["stale", "Stale"]);
  } else if (stale > 0) {
    const areAll = stale > 1 && stale === total(models, (model) => model.instance_count);
    found.push(["stale", `${areAll ? "All " : ""}${count(stale)} stale`]);
  }
  if (problems.length > 0 || models.some((model) => model.problems.length > 0)) {
    found.push(["waiting", "Needs attention"]);
  }
  return found.length > 0 ? found : [["predicting", "Live"]];
}

/**
 * @param {Route} route
 * @param {string | undefined} name of the open instance
 * @param {[string, string][]} badges
 */
export function header({ model }, name, badges) {
  return [
    h(
      "nav",
      { "aria-label": "You are here" },
      h("a.brand", { href: "#" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "angd"),
      model && h("a", { href: link({ model }) }, model),
      name && h("span", {}, name),
    ),
    h(
      "div",
      {},
      badges.map(([look, text]) => h(`span.badge.${look}`, {}, text)),
    ),
  ];
}

/** @param {Overview} overview */
export function footer({ version, health }) {
  const facts = [
    `angd ${version}, up ${duration(health.uptime_seconds)}`,
    `Broker: ${health.broker}`,
    `${count(health.messages_received)} messages in, ${count(health.predictions_published)} predictions out`,
    health.predictions_dropped > 0 && `${count(health.predictions_dropped)} predictions dropped`,
    health.weather === "open_meteo" &&
      h("a", { href: "https://open-meteo.com/", target: "_blank" }, "Weather data by Open-Meteo.com (CC BY 4.0)"),
  ];
  return facts.map((fact) => fact && h("span", {}, fact));
}
