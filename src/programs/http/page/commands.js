// The buttons that answer an alarm or manage an instance, where the config allows them.

import { post, sentence } from "./client.js";
import { button, card, field, h, reload, typed, update } from "./dom.js";
import { link } from "./route.js";

/** @import { Alarm, Instance, Model } from "./api.js" */
/** @typedef {{ model: string, key: string }} Addressee */

const SAID_MS = 8000;
const SNOOZES = { "1h": "1 hour", "4h": "4 hours", "1d": "1 day", "7d": "1 week" };
let timer = 0;

/** The name that the reader has given, for the log. */
export const by = () => localStorage.getItem("name") ?? "";

export function nameField() {
  const oninput = (/** @type {Event} */ event) => localStorage.setItem("name", typed(event));
  return field("Your name", h("input", { value: by(), maxlength: 64, autocomplete: "name", oninput }));
}

/**
 * Tells what came of an action, at the foot of the screen.
 * @param {{ ok: boolean, text: string }} outcome
 */
export function say({ ok, text }) {
  const place = /** @type {Element} */ (document.querySelector("#said"));
  update(place, [h(ok ? "p" : "p.bad", {}, sentence(text))]);
  clearTimeout(timer);
  timer = window.setTimeout(() => update(place, []), ok ? SAID_MS : 2 * SAID_MS);
}

/** @type {(to: Addressee, command: object) => ReturnType<typeof post>} */
const send = ({ model, key }, command) =>
  post(`api/command?${new URLSearchParams({ model, key })}`, { ...command, by: by() });

/**
 * @param {Addressee} to
 * @param {object} command
 * @param {string} [next] the address to go on to, if it is carried out
 */
async function give(to, command, next) {
  const outcome = await send(to, command);
  say({ ...outcome, text: outcome.text.replace(/^shelved/, "snoozed").replace(/^unshelved/, "ended the snooze of") });
  if (outcome.ok && next) location.replace(next);
  reload();
  return outcome.ok;
}

/** @type {(to: Addressee, command: object) => Promise<void>} */
async function answer(to, command) {
  const note = /** @type {HTMLInputElement} */ (document.querySelector("#note"));
  if (await give(to, { ...command, note: note.value })) note.value = "";
}

/** What goes with each answer of the view. */
export function answerFields() {
  const options = Object.entries(SNOOZES).map(([value, text]) => h("option", { value }, text));
  return h(
    "div.fields",
    { "data-key": "fields" },
    nameField(),
    field("Note", h("input", { id: "note", maxlength: 300 })),
    field("Snooze for", h("select", { id: "snooze" }, options)),
  );
}

/**
 * Each names its alarm, so that a click does not answer a later one that the reader has not seen. A fixed limit
 * learns nothing, so its alarm has no such button.
 * @param {Addressee} to
 * @param {Alarm} alarm
 */
export const normalButton = (to, { id, reason }) =>
  reason !== "limit" && button("This is normal", () => answer(to, { do: "accept", alarm: id }));

/**
 * @param {Addressee} to
 * @param {Alarm | null} alarm
 * @param {boolean} [isSnoozed]
 */
export function answerButtons(to, alarm, isSnoozed) {
  const up = alarm?.state === "on" && alarm;
  return h(
    "div.buttons",
    {},
    up && !up.acknowledged && button("Acknowledge", () => answer(to, { do: "ack", alarm: up.id })),
    isSnoozed
      ? button("End the snooze", () => answer(to, { do: "unshelve" }))
      : button("Snooze", () => answer(to, { do: "shelve", for: typed("snooze") })),
    up && normalButton(to, up),
  );
}

/** @type {(to: Addressee, verb: string, name: string) => Promise<void>} */
async function download(to, verb, name) {
  const outcome = await send(to, { do: verb });
  if (!outcome.ok) return say(outcome);
  const href = URL.createObjectURL(new Blob([outcome.text], { type: "text/csv" }));
  /** @type {HTMLElement} */ (h("a", { href, download: `${name}.csv` })).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Model} model
 * @param {Instance} instance
 */
export function manageCard(model, { key, name, watch, is_frozen: isFrozen }) {
  const [to, title] = [{ model: model.name, key }, `${model.name} ${name}`.trim()];
  const reset = () =>
    confirm(`Forget all that ${title} has learned, with its history and its alarms? This cannot be undone.`) &&
    give(to, { do: "reset" }, link({ model: model.name }));
  const rename = () => {
    const renamed = typed("new-name").trim();
    give(to, { do: "rename", to: renamed }, link({ model: model.name, key: renamed }));
  };
  return card(
    "Manage",
    "While it is frozen, an instance predicts and raises alarms, but learns nothing.",
    !watch && h("div.fields", {}, nameField()),
    h(
      "div.buttons",
      { "data-key": "buttons" },
      h(
        "button.button",
        { type: "button", onclick: () => give(to, { do: isFrozen ? "resume" : "freeze" }) },
        isFrozen ? "Resume" : "Freeze",
      ),
      button("Export the history", () => download(to, "export", title)),
      !["watch", "themes"].includes(model.kind) &&
        button("Export the predictions", () => download(to, "export_predictions", `${title} predictions`)),
      watch && button("Export the alarms", () => download(to, "export_alarms", `${title} alarms`)),
      button("Reset", reset, "button.bad"),
    ),
    key &&
      h(
        "form.fields",
        { onsubmit: rename },
        field("The device's new name", h("input", { id: "new-name", required: true })),
        h("button.button", {}, "Rename"),
      ),
  );
}
