// Why a prediction is what it is, and how the target follows each input.

import { card, h } from "./dom.js";
import { amount, figure } from "./format.js";
import { grain, valueAxis } from "./scale.js";

/** @import { Answer, InputResponse, Model } from "./api.js" */
/** @import { Axis } from "./scale.js" */

/**
 * Parts that add up to a value. The first is the usual one, and the others have bars to either side.
 * @param {string} title
 * @param {{ value: number, why: Record<string, number> }} total
 * @param {string | null} unit
 */
function parts(title, { value, why: { usual, ...others } }, unit) {
  const largest = Math.max(...Object.values(others).map(Math.abs), Math.abs(value) / 100) || 1;
  const digits = Math.max(0, 2 - Math.floor(Math.log10(largest)));
  // All have the same decimals, so that they are seen to add up.
  const spelt = (/** @type {number} */ part, /** @type {"auto" | "exceptZero"} */ signDisplay = "auto") =>
    part.toLocaleString(undefined, { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay });
  const row = (/** @type {[string, number]} */ [name, part]) => {
    const width = (50 * Math.abs(part)) / largest;
    const bar = { x: `${(part < 0 ? 50 - width : 50).toFixed(1)}%`, width: `${width.toFixed(1)}%`, height: "100%" };
    return h(
      "li",
      {},
      h("span", {}, name),
      h("span", {}, spelt(part, "exceptZero")),
      h("svg", { "aria-hidden": true }, h(part < 0 ? "rect.less" : "rect", bar)),
    );
  };
  return h(
    "section.parts",
    {},
    h("h3", {}, h("span", {}, title), " ", h("span", {}, unit ? `${spelt(value)}\u00a0${unit}` : spelt(value))),
    h("ul.bars", {}, h("li", {}, h("span", {}, "usual"), h("span", {}, spelt(usual))), Object.entries(others).map(row)),
  );
}

/**
 * The parts of a curve's totals, if those mean anything, or else of the prediction itself.
 * @param {Model} model
 * @param {Answer} answer
 */
export function reasonsOf(model, { totals, value, why }) {
  const addsUp = model.instances[0].outlook?.adds_up;
  const days = Object.entries({ "Rest of today": totals?.today, Tomorrow: totals?.tomorrow });
  const sums = days.flatMap(([day, total]) => (addsUp && total?.why ? [parts(day, total, model.total_unit)] : []));
  if (sums.length > 0 || !why || typeof value !== "number") return sums;
  return [parts(model.kind === "forecast" ? "At the horizon" : "Prediction", { value, why }, model.unit)];
}

/**
 * @param {Model} model
 * @param {Answer} answer
 */
export function whyCard(model, answer) {
  const [reasons, lately] = [reasonsOf(model, answer), "“Lately” is what the latest readings add to the rest."];
  const note = `The usual value, and what each cause adds to it. ${answer.why && "lately" in answer.why ? lately : ""}`;
  return reasons.length > 0 && card("Why", note, ...reasons);
}

/**
 * @param {Model} model
 * @param {InputResponse} response
 * @param {Axis} axis
 */
function responseChart(model, { input, points }, axis) {
  const HEIGHT = 90;
  const areWords = points.some(([at]) => typeof at === "string");
  const [first, last] = [points[0], points[points.length - 1]].map(([at]) => Number(at));
  const places = points.map(([at, value], index) => [
    areWords ? (100 * (index + 0.5)) / points.length : (100 * (Number(at) - first)) / (last - first || 1),
    (HEIGHT * (axis.high - value)) / (axis.high - axis.low),
  ]);
  const name = (/** @type {number | string} */ at) => (typeof at === "string" ? at : figure(at, 3));
  const spoken = points.map(([at, value]) => `${amount(model, value, grain(axis))} at ${name(at)}`);
  const ends = [axis.ticks[0], axis.ticks[axis.ticks.length - 1]];
  const labelled = areWords ? points : [points[0], points[points.length - 1]];
  return h(
    ends.some(([, text]) => text.length > 5) ? "figure.response.long" : "figure.response",
    { role: "img", "aria-label": `${input}: ${spoken.join(", ")}` },
    h(
      "svg.curve",
      { height: HEIGHT },
      ends.flatMap(([, text], end) => {
        const y = end ? 0 : HEIGHT;
        return [h("line.grid", { x2: "100%", y1: y, y2: y }), h("text.value", { x: -8, y }, text)];
      }),
      !areWords &&
        h(
          "svg",
          { viewBox: `0 0 100 ${HEIGHT}`, preserveAspectRatio: "none" },
          h("path.predicted", { d: `M${places.map((place) => place.join(" ")).join("L")}` }),
        ),
      places.map(([x, y]) => h("circle.dot.predicted", { cx: `${x}%`, cy: y, r: areWords ? 5 : 3 })),
    ),
    h(
      areWords ? "ul.ticks.even" : "ul.ticks",
      {},
      labelled.map(([at]) => h("li", {}, name(at))),
    ),
  );
}

/**
 * One small chart for each input, all on one scale.
 * @param {Model} model
 * @param {InputResponse[]} responses
 */
export function responsesCard(model, responses) {
  if (responses.length === 0) return undefined;
  const values = responses.flatMap(({ points }) => points.map(([, value]) => value));
  const axis = valueAxis(values.length > 0 ? values : [0]);
  const section = (/** @type {InputResponse} */ response) =>
    h(
      "section",
      {},
      h("h3", {}, response.input),
      h("p.note", {}, `${response.text}.`),
      response.points.length > 0 && responseChart(model, response, axis),
    );
  const note = `The prediction${model.unit ? ` in ${model.unit}` : ""} as one input changes, and the others do not.`;
  return card("How it follows each input", note, h("div.responses", {}, responses.map(section)));
}
