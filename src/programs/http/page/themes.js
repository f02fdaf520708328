// A text model's themes, and its unusual lines.

import { chart } from "./chart.js";
import { card, h } from "./dom.js";
import { clock, moment, percent } from "./format.js";

/** @import { Themes } from "./api.js" */

/**
 * One small chart for each theme, all on one scale.
 * @param {Themes} themes
 */
export function themeCards({ words, shares }) {
  if (shares.length === 0) return card("Themes", "They show after the first batch of messages.");
  const times = shares.map(([time]) => moment(time));
  const high = Math.ceil(10 * Math.max(...shares.map(([, all]) => Math.max(...all)))) / 10;
  const cards = words.map((top, theme) => {
    const values = shares.map(([, all]) => all[theme]);
    const mean = values.reduce((sum, share) => sum + share) / values.length;
    const title = `Theme ${theme}`;
    return h(
      "section.card",
      {},
      h("div.heading", {}, h("h2", {}, title), h("span.muted", {}, `${Math.round(100 * mean)}% on average`)),
      h(
        "ul.words",
        {},
        top.map((word) => h("li", {}, word)),
      ),
      chart({
        title,
        times,
        series: [{ name: "Share", look: "predicted", values }],
        axis: { low: 0, high, ticks: [0, high].map((share) => [share, percent(share)]) },
        format: (share) => `${Math.round(100 * share)}%`,
        height: 64,
        narrow: true,
      }),
    );
  });
  const note = h(
    "p.note",
    {},
    "A theme is a group of words that come together. Each chart is its share of the messages.",
  );
  return h("div", {}, note, h("div.cards", {}, cards));
}

/** @param {Themes} themes */
export function unusualLines({ unusual }) {
  const item = (/** @type {[string, string]} */ [time, line]) =>
    h("li", {}, h("b", {}, clock(moment(time))), h("code", {}, line));
  return (
    unusual.length > 0 &&
    card("Unusual lines", "The latest that were unlike the others.", h("ul.dropped", {}, unusual.map(item)))
  );
}
