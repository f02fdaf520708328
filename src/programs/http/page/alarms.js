// The alarms that are up, among all models or in one.

import { answerButtons, answerFields } from "./commands.js";
import { h, typed } from "./dom.js";
import { clock, count, moment, useZone, zoneNote } from "./format.js";
import { alarmCount } from "./frame.js";
import { amend, link } from "./route.js";

/** @import { Overview } from "./api.js" */
/** @import { Route } from "./route.js" */

/** More would push the models off the screen, so the list is folded. */
const MOST_OPEN = 3;

/**
 * @param {Overview} overview
 * @param {Route} route
 */
export function alarmsUp(overview, route) {
  const { alarms, models, matching_alarms: matching, takes_commands: takesCommands } = overview;
  const total = alarmCount(overview);
  if (total === 0) return undefined;
  const item = (/** @type {Overview["alarms"][number]} */ alarm) => {
    const { model, key, name, since, text, acknowledged, shelved_until: snoozed } = alarm;
    useZone(models.find((one) => one.name === model)?.timezone);
    return h(
      "li",
      { "data-key": `${model}/${key}`, tabindex: -1 },
      h("a", { href: link({ model, key }) }, name ? `${model} ${name}` : model),
      h("span.muted", {}, ` since ${clock(moment(since))}`),
      acknowledged && h("span.muted", {}, `, acknowledged by ${acknowledged.by}`),
      snoozed && h("span.muted", {}, `, snoozed until ${clock(moment(snoozed))}`),
      h("p", {}, text, " ", h("span.muted", {}, `${zoneNote()}.`)),
      takesCommands && answerButtons({ model, key }, alarm, snoozed !== null),
    );
  };
  const isLong = total > MOST_OPEN || route.alarms !== undefined;
  const filter = h("input", {
    id: "alarm-search",
    type: "search",
    value: route.alarms,
    placeholder: "Filter alarms",
    "aria-label": "Filter alarms",
    autocomplete: "off",
    oninput: (event) => amend({ alarms: typed(event) }),
  });
  let shown = matching < total ? `${count(matching)} of ${count(total)} match.` : "";
  if (alarms.length < matching) shown += ` These are the latest ${alarms.length}; filter to see the others.`;
  return h(
    "details.card.alarmed",
    { id: "alarms", "data-key": "alarms", open: total <= MOST_OPEN || route.alarms !== undefined },
    h("summary", {}, h("h2", {}, total === 1 ? "1 alarm is up" : `${count(total)} alarms are up`)),
    isLong && h("div.fields", { "data-key": "filter" }, filter, h("span.note", { role: "status" }, shown)),
    takesCommands && answerFields(),
    h(isLong ? "ul.events.long" : "ul.events", { "data-key": "list" }, alarms.map(item)),
  );
}
