// The alarms that are up, and one instance's past ones with its chart.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { amount, clock, duration, moment } from "./format.js";
import { link } from "./route.js";
import { grain, valueAxis } from "./scale.js";

/** @import { Alarm, Overview, Watched } from "./api.js" */

/** @param {Overview} overview */
export function alarmsUp({ alarms, models }) {
  const total = models.reduce((sum, model) => sum + (model.watch?.up ?? 0), 0);
  const item = (/** @type {Overview["alarms"][number]} */ { model, key, name, since, text, acknowledged }) =>
    h(
      "li",
      { "data-key": `${model}/${key}` },
      h("a", { href: link({ model, key }) }, name ? `${model} ${name}` : model),
      h("span.muted", {}, ` since ${clock(moment(since))}`),
      acknowledged && h("span.muted", {}, `, acknowledged by ${acknowledged.by}`),
      h("p", {}, text),
    );
  const title = total === 1 ? "1 alarm is up" : `${total} alarms are up`;
  return alarms.length > 0 && h("section.card.alarmed", {}, h("h2", {}, title), h("ul.events", {}, alarms.map(item)));
}

/**
 * Each alarm as the stretch of a chart that it covers.
 * @param {Alarm[]} alarms
 * @returns {[number, number][]}
 */
export function spans(alarms) {
  return alarms.map(({ since, until }) => [moment(since), until ? moment(until) : Infinity]);
}

/** @param {Watched} watched */
export function watchedCard({ field, unit, values, alarms }) {
  const heights = values.map(([, value]) => value);
  const axis = valueAxis(heights);
  const item = (/** @type {Alarm} */ { id, since, until, ended, text }) =>
    h(
      "li",
      {},
      h("b", {}, clock(moment(since))),
      until
        ? h("span.muted", {}, ` for ${duration((moment(until) - moment(since)) / 1000)}`)
        : h("b.bad", {}, " still up"),
      h("span.muted", {}, ` (alarm ${id}${ended ? `, ${ended}` : ""})`),
      h("p", {}, text),
    );
  return h(
    "section.card",
    { "data-key": "Alarms" },
    h("h2", {}, "Alarms"),
    h("p.note", {}, `The latest readings of ${field}, shaded while an alarm was up.`),
    values.length > 1 &&
      chart({
        title: "Alarms",
        times: values.map(([time]) => moment(time)),
        series: [{ name: field, look: "observed", values: heights }],
        axis,
        format: (value) => amount({ unit }, value, grain(axis)),
        height: 200,
        shaded: spans(alarms),
      }),
    alarms.length > 0 ? h("ul.events", {}, alarms.map(item)) : h("p.empty", {}, "There has been no alarm."),
  );
}
