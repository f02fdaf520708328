// Adds, edits or removes a model: its table in the config, beside what `angd check` says of it.

import { post, sentence } from "./client.js";
import { by, nameField, say } from "./commands.js";
import { button, card, field, h, redraw, typed } from "./dom.js";
import { count } from "./format.js";
import { link } from "./route.js";

/** @import { Checked, Heard, Sensor } from "./api.js" */

const TYPING_MS = 300;
/** @type {Record<string, string>} */
const WISHES = {
  "Forecast the next hour": 'horizon = "1h"\n',
  "Forecast today and tomorrow": 'horizon = "48h"\ncurve = true\n',
  "Raise an alarm when it misbehaves": "watch = true\n",
  "Forecast the next hour, and raise alarms": 'horizon = "1h"\nwatch = true\n',
};

/**
 * @typedef {object} Draft
 * @property {string} model its name in the file, or nothing for a new one
 * @property {{ version: string, table: string | null, read_only: string | null }} [file]
 * @property {string} table as it is typed
 * @property {number} filled counts the times that the page has put a table in place of the typed one
 * @property {string} wish
 * @property {Sensor} [sensor]
 * @property {Heard | string} [heard] or why nothing can be
 * @property {Checked} [checked]
 * @property {{ status: number, text: string }} [refusal]
 */
/** @type {Draft | undefined} */
let draft;
let timer = 0;

const ask = (/** @type {object} */ request) => post("api/config", request);

/** @type {(own: Draft, verb: string, table: string | null) => ReturnType<typeof post>} */
const send = ({ file, model }, verb, table) =>
  ask({ do: verb, version: file?.version, model: model || null, table, by: by() });

/** @param {Draft} own */
async function check(own) {
  const { table } = own;
  const answer = table.trim() ? await send(own, "check", table) : undefined;
  if (own.table !== table) return;
  own.checked = answer?.ok ? JSON.parse(answer.text) : undefined;
  own.refusal = answer?.ok ? undefined : answer;
  redraw();
}

/** @type {(own: Draft, table: string) => void} */
function fill(own, table) {
  Object.assign(own, { table, filled: own.filled + 1, checked: undefined });
  redraw();
}

/**
 * What is typed stays, unless the file now has another table for the model.
 * @param {Draft} own
 */
async function read(own) {
  const answer = await ask({ do: "read", model: own.model || null });
  if (!answer.ok) return void ((own.refusal = answer), redraw());
  const before = own.file?.table ?? null;
  own.file = JSON.parse(answer.text);
  if (own.file?.table !== before) fill(own, own.file?.table ?? "");
  await check(own);
}

/** @param {Draft} own */
async function listen(own) {
  const search = typed("sensor-search");
  const answer = await ask({ do: "listen", search });
  if (search === typed("sensor-search")) own.heard = answer.ok ? JSON.parse(answer.text) : sentence(answer.text);
  redraw();
}

/**
 * To be called with each refresh.
 * @param {string | undefined} model the one that is edited: empty for a new one, and undefined in another view
 */
export function followEditor(model) {
  if (model === undefined) return void (draft = undefined);
  if (draft?.model !== model) draft = { model, table: "", filled: 0, wish: Object.keys(WISHES)[0] };
  if (!draft.file) read(draft);
  if (!model) listen(draft);
}

/** @type {(own: Draft, table: string | null) => Promise<void>} */
async function apply(own, table) {
  const answer = await send(own, "apply", table);
  if (!answer.ok) return void (Object.assign(own, { refusal: answer, checked: undefined }), redraw());
  /** @type {Checked} */
  const { model } = JSON.parse(answer.text);
  say({ ok: true, text: model ? `saved the model ${model}, which now runs` : `removed the model ${own.model}` });
  location.replace(link({ model: model ?? undefined }));
}

/** @param {Draft} own */
async function remove(own) {
  const answer = await send(own, "check", null);
  if (!answer.ok) return void ((own.refusal = answer), redraw());
  if (confirm(`Remove the model ${own.model}? ${JSON.parse(answer.text).state}`)) await apply(own, null);
}

/** @type {(own: Draft, change: Partial<Draft>) => void} */
function choose(own, change) {
  const { sensor, wish } = Object.assign(own, change);
  if (!sensor) return;
  // Another wish keeps all else that was typed. The scan's comment on the latest value would stay in the file for good.
  const rest = change.sensor
    ? sensor.table.replace(/^\s*#.*\n/, "")
    : own.table.replace(/^(horizon|curve|watch)\s*=.*\n?/gm, "");
  fill(own, `${rest.trimEnd()}\n${WISHES[wish]}`);
  check(own);
}

/** @type {(name: string, key: string, checked: boolean, oninput: () => void, ...label: (Element | string)[]) => Element} */
const choice = (name, key, checked, oninput, ...label) =>
  h("label.choice", { "data-key": key }, h("input", { type: "radio", name, checked, oninput }), h("span", {}, label));

/** @param {Draft} own */
function pickers(own) {
  const { sensors = [], matching = 0 } = typeof own.heard === "object" ? own.heard : {};
  const nameOf = (/** @type {Sensor} */ { field, topic }) => (field ? `${field} on ${topic}` : topic);
  const sensor = (/** @type {Sensor} */ one) => {
    const latest = one.latest ? `last ${one.latest} ${one.unit ?? ""}` : "announced, but not heard yet";
    const about = h("small.muted", {}, one.devices > 1 ? `all ${count(one.devices)} devices, each by itself` : latest);
    const label = one.name ? `${one.name} (${nameOf(one)})` : nameOf(one);
    const isChosen = own.sensor !== undefined && nameOf(own.sensor) === nameOf(one);
    return choice("sensor", nameOf(one), isChosen, () => choose(own, { sensor: one }), label, about);
  };
  const search = { id: "sensor-search", type: "search", autocomplete: "off", oninput: () => listen(own) };
  const wish = (/** @type {string} */ wish) =>
    choice("wish", wish, wish === own.wish, () => choose(own, { wish }), wish);
  return [
    card(
      "1. Pick a sensor",
      "angd listens to all topics while this form is open. A device shows when it next reports.",
      h("div.fields", {}, field("Search sensors", h("input", search))),
      h("div.choices", { role: "radiogroup", "aria-label": "Sensors" }, sensors.map(sensor)),
      typeof own.heard === "string"
        ? h("p.bad", {}, `${own.heard} You can still write the table below.`)
        : matching === 0 && h("p.empty", {}, "No such sensor has been heard yet."),
      matching > sensors.length && h("p.note", {}, `And ${count(matching - sensors.length)} more: search for them.`),
    ),
    card(
      "2. Say what you want of it",
      "You can change the details in the table below.",
      h("div.choices", { role: "radiogroup", "aria-label": "What you want" }, Object.keys(WISHES).map(wish)),
    ),
  ];
}

/** @param {Draft} own */
function verdict(own) {
  const { checked, refusal } = own;
  if (refusal) {
    const again = refusal.status === 409 && button("Read the file again", () => read(own));
    return [h("p.bad", {}, sentence(refusal.text)), again && h("div.buttons", {}, again)];
  }
  return checked
    ? [
        h("p.good", {}, h("b", {}, `The config is valid. The model ${checked.model}:`)),
        h(
          "ul.report",
          {},
          checked.lines.map((line) => h("li", {}, line)),
        ),
        h("p.note", {}, checked.state),
      ]
    : [];
}

/** Open-Meteo is a third party, so it is only ever offered. */
export function weatherOffer() {
  const accept = async () => {
    const answer = await ask({ do: "use_open_meteo", by: by() });
    say(answer.ok ? { ok: true, text: "the weather now comes from Open-Meteo" } : answer);
  };
  return card(
    "Learn from past weather",
    "The weather comes from Home Assistant, which knows none of the past. Open-Meteo has it, and forecasts the sun. " +
      "It would be sent your place, to about 10 km. It is free for non-commercial use.",
    h("div.buttons", {}, button("Use Open-Meteo", accept)),
  );
}

export function editorView() {
  const own = draft;
  if (!own) return [];
  const heading = h("h1", {}, own.model ? `Edit ${own.model}` : "Add a model");
  if (!own.file) return [heading, own.refusal && h("p.card.bad", { role: "alert" }, sentence(own.refusal.text))];
  const oninput = (/** @type {Event} */ event) => {
    Object.assign(own, { table: typed(event), checked: undefined });
    clearTimeout(timer);
    timer = window.setTimeout(() => check(own), TYPING_MS);
    redraw();
  };
  const rows = Math.max(8, own.table.split("\n").length + 1);
  const text = { "data-key": own.filled, "aria-label": "The model's table", rows, spellcheck: "false", oninput };
  const { read_only: readOnly } = own.file;
  const maySave = Boolean(own.checked) && !readOnly;
  return [
    heading,
    readOnly && h("p.card.poor", {}, `${sentence(readOnly)} You can check a table here, and copy it to the file.`),
    ...(own.model ? [] : pickers(own)),
    card(
      own.model ? "Its table in the config" : "3. Check it and save it",
      "Only this table is written. The rest of the config stays as it is, with its comments.",
      h("textarea", { ...text, autocapitalize: "off", wrap: "off" }, own.table),
      h("div.checked", { role: "status" }, verdict(own)),
      h("div.fields", {}, nameField()),
      h(
        "div.buttons",
        {},
        h(
          "button.button.primary",
          { type: "button", "aria-disabled": !maySave, onclick: () => maySave && apply(own, own.table) },
          "Save",
        ),
        h("a.button", { href: link({ model: own.model }) }, "Cancel"),
        own.model && !readOnly && button("Remove the model", () => remove(own), "button.bad"),
      ),
    ),
  ];
}
