// Asks what the prediction would be under other inputs.

import { post, sentence } from "./client.js";
import { card, field, h, redraw, typed } from "./dom.js";
import { figure, moment, weekdayClock } from "./format.js";
import { reasonsOf } from "./reasons.js";
import { signalChart } from "./signal.js";

/** @import { Answer, Detail, Input, Model } from "./api.js" */

/**
 * The latest question's outcome, beside what was predicted when it was asked.
 * @type {{ address: string, standing: Answer, answer?: Answer, refusal?: string } | undefined}
 */
let asked;
// The form is emptied with the view, and an answer must not outlive its question.
window.addEventListener("hashchange", () => (asked = undefined));

const addressOf = (/** @type {Model} */ { name, instances }) =>
  `api/ask?${new URLSearchParams({ model: name, key: instances[0].key })}`;

/** The steps of an input that is known ahead. @param {Input} input */
const stepsOf = ({ value }) => (Array.isArray(value) ? value : []);

/**
 * What the form says of an input, unless that is left as it stands.
 * @param {Input} input
 * @param {number} index
 */
function supposed(input, index) {
  const text = typed(`if-${index}`);
  if (text === "" || input.kind === "word") return text || undefined;
  const isChange = typed(`how-${index}`) === "by";
  const changed = (/** @type {unknown} */ value) => Number(text) + (isChange ? Number(value) : 0);
  const [from, until] = [Number(typed("if-from") || -Infinity), Number(typed("if-until") || Infinity)];
  if (!input.ahead || (!isChange && from === -Infinity && until === Infinity)) return changed(input.value);
  const chosen = stepsOf(input).filter(([time, value]) => {
    return moment(time) >= from && moment(time) <= until && (value !== null || !isChange);
  });
  return chosen.map(([time, value]) => [time, changed(value)]);
}

/**
 * @param {Model} model
 * @param {Input[]} inputs
 * @param {Answer} standing
 */
async function ask(model, inputs, standing) {
  const values = inputs.map((input, index) => [input.name, supposed(input, index)]);
  const address = addressOf(model);
  const { ok, text } = values.some(([, value]) => Array.isArray(value) && value.length === 0)
    ? { ok: false, text: "no step with a value lies between those two times" }
    : await post(address, { inputs: Object.fromEntries(values) });
  asked = ok ? { address, standing, answer: JSON.parse(text) } : { address, standing, refusal: sentence(text) };
  redraw();
}

/** @type {(id: string, options: [string | number, string][], label?: string) => Element} */
const select = (id, options, label) =>
  h(
    "select",
    { id, "aria-label": label },
    options.map(([value, text]) => h("option", { value, "data-key": value }, text)),
  );

/**
 * @param {Input} input
 * @param {number} index
 */
function inputField(input, index) {
  const { name, kind, words, value } = input;
  const id = `if-${index}`;
  if (kind === "word" || kind === "switch") {
    const choices = kind === "word" ? words : ["off", "on"];
    /** @type {[string | number, string][]} */
    const options = choices.map((word, at) => [kind === "word" ? word : at, word]);
    const now = typeof value === "number" ? choices[value] : typeof value === "string" && value;
    return field(name, select(id, [["", now ? `as it stands (${now})` : "as it stands"], ...options]));
  }
  const known = (input.ahead ? stepsOf(input).map(([, at]) => at) : [value]).filter((at) => typeof at === "number");
  const range = new Set(known.length > 0 ? [Math.min(...known), Math.max(...known)].map((at) => figure(at, 4)) : []);
  const number = h("input", {
    id,
    type: "number",
    step: "any",
    placeholder: [...range].join(" to "),
    "aria-label": name,
  });
  /** @type {[string, string][]} */
  const ways = [
    ["to", "set to"],
    ["by", "change by"],
  ];
  return h(
    "div.field.pair",
    { "data-key": name },
    h("span", {}, name),
    select(`how-${index}`, ways, `How to change ${name}`),
    number,
  );
}

/** When the inputs that are known ahead are changed. @param {Input[]} inputs */
function timeFields(inputs) {
  const steps = inputs.map(stepsOf).find((steps) => steps.length > 1);
  /** @type {[number, string][] | undefined} */
  const times = steps?.map(([time]) => [moment(time), weekdayClock(moment(time))]);
  return times
    ? [
        field("From", select("if-from", [["", "now"], ...times])),
        field("Until", select("if-until", [["", "the horizon"], ...times])),
      ]
    : [];
}

/**
 * @param {Model} model
 * @param {Answer} answer
 * @param {Answer} standing
 */
function outcome(model, answer, standing) {
  const before = new Map(standing.curve?.map(({ time, value }) => [time, value]));
  const points = answer.curve?.map(({ time, ...cells }) => {
    return { at: moment(time), value: cells.value, lower: cells.lower, upper: cells.upper, before: before.get(time) };
  });
  return [
    h(
      "div",
      { role: "status" },
      h("p", {}, h("b", {}, sentence(answer.text))),
      h("p.note", {}, `As things stand: ${sentence(standing.text)}`),
      answer.warnings.map((warning) => h("p.poor", {}, sentence(warning))),
    ),
    points &&
      signalChart({
        title: "What if",
        points,
        lines: [
          { name: "90% interval", look: "interval", column: "lower", upper: "upper" },
          { name: "As things stand", look: "baseline", column: "before" },
          { name: "What if", look: "predicted", column: "value" },
        ],
        unit: model.unit,
        angle: model.angle,
        height: 200,
        zooms: false,
      }),
    h("div.responses", {}, reasonsOf(model, answer)),
  ];
}

/**
 * @param {Model} model
 * @param {Detail} detail
 */
export function whatIfCard(model, { inputs, answer: standing }) {
  if (inputs.length === 0 || !standing) return undefined;
  const own = asked?.address === addressOf(model) ? asked : undefined;
  return card(
    "What if",
    "The prediction under other inputs. Those that you leave empty are as they stand. Nothing is learned or published.",
    h(
      "form.fields",
      { onsubmit: () => ask(model, inputs, standing) },
      inputs.map(inputField),
      timeFields(inputs),
      h("button.button.primary", {}, "Ask"),
    ),
    h(
      "div.checked",
      { hidden: !own },
      own?.refusal && h("p.bad", { role: "alert" }, own.refusal),
      own?.answer && outcome(model, own.answer, own.standing),
    ),
  );
}
