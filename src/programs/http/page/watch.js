// One instance's watch: its alarms, and a chart of each source beside what was expected of it.

import { answerButtons, answerFields, normalButton } from "./commands.js";
import { card, h } from "./dom.js";
import { clock, duration, moment } from "./format.js";
import { zoomOf } from "./route.js";
import { signalChart } from "./signal.js";
import { timeLinks, zoomLink } from "./zoom.js";

/** @import { Alarm, CloseUp, SourceChart, Watched } from "./api.js" */
/** @import { Route } from "./route.js" */
/** @import { Point } from "./signal.js" */

/** More would push the charts far down. */
const OPEN = 3;
/** An alarm's link shows at least this much before and after it. */
const AROUND_MS = 3 * 3600e3;

/** @type {(alarm: Alarm, now: number) => [number, number]} */
const spanOf = ({ since, until }, now) => [moment(since), until ? moment(until) : now];

/** @param {SourceChart} source */
function pointsOf({ values, expected }) {
  /** @type {Map<string, Point>} */
  const usual = new Map(
    expected.map(([time, [lower, expected, upper]]) => [time, { at: moment(time), lower, expected, upper }]),
  );
  /** @type {Point[]} */
  const points = values.map(([time, observed]) => {
    const point = { ...usual.get(time), at: moment(time), observed };
    usual.delete(time);
    return point;
  });
  return [...points, ...usual.values()].sort((a, b) => a.at - b.at);
}

/**
 * @param {SourceChart} source
 * @param {Watched} watched
 * @param {Route} route
 */
function sourceSection(source, { alarms }, route) {
  const { field, unit, angle, given, hourly } = source;
  /** @type {[number, string][]} */
  const levels = /** @type {const} */ (["above", "below"]).flatMap((side) =>
    source[side] === null ? [] : [[source[side], `Limit: ${side} ${source[side]}`]],
  );
  const basis = given.length > 0 ? `${given.join(", ")}, for each hour of the last week` : "its habits as they are now";
  return h(
    "section.source",
    {},
    h("h3", {}, field),
    source.expected.length > 0 && h("p.note", {}, `Expected from ${basis}.`),
    signalChart({
      title: `Readings of ${field}`,
      points: pointsOf(source),
      lines: [
        { name: "Usual range", look: "interval", column: "lower", upper: "upper" },
        { name: "Expected", look: "predicted", column: "expected" },
        { name: hourly ? "Observed (hourly mean)" : "Observed", look: "observed", column: "observed" },
      ],
      unit,
      angle,
      hasCodes: true,
      height: 200,
      zoom: zoomOf(route),
      levels,
      shaded: alarms.filter((alarm) => alarm.field === field).map((alarm) => spanOf(alarm, Infinity)),
    }),
  );
}

/**
 * @param {Watched} watched
 * @param {Route} route
 */
export function sourcesCard(watched, route) {
  const ends = watched.charts.flatMap(({ values }) => [values.at(0), values.at(-1)]);
  const times = ends.flatMap((end) => (end ? [moment(end[0])] : []));
  return card(
    "What it watches",
    "Each chart is shaded while an alarm named that source.",
    timeLinks(route, times.length > 0 ? [Math.min(...times), Math.max(...times)] : undefined),
    ...watched.charts.map((source) => sourceSection(source, watched, route)),
  );
}

/**
 * @param {CloseUp} closeUp
 * @param {Watched} watched
 */
export function alarmsCard({ models: [model], detail, takes_commands: takesCommands }, { alarms }) {
  const [{ key, watch }] = model.instances;
  const to = { model: model.name, key };
  const item = (/** @type {Alarm} */ alarm) => {
    const [since, until] = spanOf(alarm, moment(detail.now));
    const around = Math.max(until - since, AROUND_MS);
    const length = duration(Math.max(until - since, 0) / 1000);
    return h(
      "li",
      { "data-key": `${alarm.id} ${alarm.since}` },
      h(
        "a",
        { href: zoomLink([since - around, alarm.until ? until + around : until], moment(detail.now)) },
        h("b", {}, clock(since)),
      ),
      alarm.until ? ` until ${clock(until)}` : h("b.bad", {}, " still up"),
      h("span.muted", {}, ` (${length}, alarm ${alarm.id}${alarm.ended ? `, ${alarm.ended}` : ""})`),
      h("p", {}, alarm.text),
      takesCommands && alarm.ended === "recovered" && h("div.buttons", {}, normalButton(to, alarm)),
    );
  };
  const [items, isUp] = [alarms.map(item), watch?.alarm?.state === "on"];
  const earlier = items.slice(OPEN);
  const controls = takesCommands &&
    watch && [answerFields(), answerButtons(to, watch.alarm, watch.shelved_until !== null)];
  return h(
    isUp ? "section.card.alarmed" : "section.card",
    { "data-key": "Alarms", tabindex: -1 },
    h("h2", {}, "Alarms"),
    items.length === 0 && h("p.note", {}, "There has been no alarm."),
    isUp && h("ul.events", { "data-key": "up" }, items.slice(0, 1)),
    controls || false,
    h("ul.events", { "data-key": "past" }, items.slice(Number(isUp), OPEN)),
    earlier.length > 0 &&
      h("details", {}, h("summary", {}, `${earlier.length} earlier`), h("ul.events.long", {}, earlier)),
  );
}
