// The buttons that answer an alarm, where the config allows them.

import { h } from "./dom.js";

/** @import { Instance } from "./api.js" */
/** @import { Route } from "./route.js" */

/** What came of the latest command. @type {{ address: string, ok: boolean, text: string } | undefined} */
let outcome;

const addressOf = (/** @type {Route} */ { model = "", key = "" }) =>
  `api/command?${new URLSearchParams({ model, key })}`;

/** @type {(label: string, command: Record<string, string | number>) => Element} */
const button = (label, command) =>
  h("button.button", { type: "button", "data-key": label, "data-command": JSON.stringify(command) }, label);

/**
 * @param {NonNullable<Instance["watch"]>} watch
 * @param {Route} route
 */
export function commandsCard({ alarm, shelved_until: shelved }, route) {
  // Each names its alarm, so that a click does not answer a later one that the reader has not seen.
  const up = alarm?.state === "on" && alarm;
  const told = outcome?.address === addressOf(route) && outcome;
  return h(
    "section.card.commands",
    { "data-key": "Answer" },
    h("h2", {}, "Answer"),
    h("p.note", {}, "To shelve is to announce no alarm for a time. To accept is to take the behaviour as normal."),
    h(
      "div.heading",
      {},
      h("input", { id: "note", "data-key": "note", maxlength: 300, placeholder: "Note", "aria-label": "Note" }),
      up && !up.acknowledged && button("Acknowledge", { do: "ack", alarm: up.id }),
      shelved
        ? button("Unshelve", { do: "unshelve" })
        : [
            button("Shelve for an hour", { do: "shelve", for: "1h" }),
            button("Shelve for a day", { do: "shelve", for: "1d" }),
          ],
      up && button("Accept", { do: "accept", alarm: up.id }),
    ),
    told && h(told.ok ? "p.note" : "p.bad", { role: "status" }, told.text),
  );
}

/**
 * Sends the command of a button, with the note that was typed.
 * @param {string} command as JSON
 * @param {Route} route
 * @param {Record<string, string>} headers
 */
export async function give(command, route, headers) {
  const [address, note] = [addressOf(route), /** @type {HTMLInputElement} */ (document.querySelector("#note"))];
  try {
    const response = await fetch(address, {
      method: "POST",
      headers: { ...headers, "Content-Type": "application/json" },
      body: JSON.stringify({ ...JSON.parse(command), note: note.value }),
    });
    const text = await response.text();
    outcome = { address, ok: response.ok, text: `${text.charAt(0).toUpperCase()}${text.slice(1)}.` };
    if (response.ok) note.value = "";
  } catch {
    outcome = { address, ok: false, text: "angd did not answer, so the command may not have been carried out." };
  }
}
