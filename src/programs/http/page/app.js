// Asks the daemon for the open view, draws it, and says when the daemon is lost.

import { alarmsUp } from "./alarms.js";
import { TOKEN, credentials } from "./client.js";
import { steer } from "./cursor.js";
import { h, update } from "./dom.js";
import { editorView, followEditor } from "./editor.js";
import { clock, useZone } from "./format.js";
import { alarmCount, footer, header, standing } from "./frame.js";
import { instanceView } from "./instance.js";
import { listing } from "./listing.js";
import { glance } from "./models.js";
import { arrive } from "./place.js";
import { amend, current, link, pageOf, pagesOf, source } from "./route.js";

/** @import { CloseUp, Overview } from "./api.js" */
/** @import { Route } from "./route.js" */

const REFRESH_MS = 1000;
/** A tab in the background only keeps the count of alarms in its title. */
const HIDDEN_MS = 20_000;
/** Longer than the daemon waits for its engine, so that its own account of that arrives first. */
const PATIENCE_MS = 8000;

const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** The last answer. @type {{ route: Route, data: Overview | CloseUp, at: number } | undefined} */
let shown;
/** Why there is no newer one: the HTTP status, or 0 for none. @type {{ status: number, text: string } | undefined} */
let trouble;
let request = new AbortController();
let timer = 0;
/** The part of the view that has the focus in it. @type {HTMLElement | null | undefined} */
let focusedCard;

/** @type {(a: Route, b: Route) => boolean} */
const sameView = (a, b) => a.model === b.model && a.key === b.key && a.edit === b.edit;

/** Whether the open view is of a model or a device that angd does not have. */
const isUnknown = () => trouble?.status === 404 && Boolean(current().model);

/** @param {boolean} [followed] whether a link led here */
async function refresh(followed = false) {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  const route = current();
  const moved = shown !== undefined && !sameView(shown.route, route);
  const turned = followed && shown !== undefined && !moved && pageOf(shown.route) !== pageOf(route);
  try {
    const response = await fetch(source(route), {
      headers: credentials(),
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
    });
    if (response.ok) {
      /** @type {Overview | CloseUp} */
      const data = await response.json();
      const last = route.model && (route.key ?? route.edit) === undefined ? pagesOf(data.models[0]) : Infinity;
      // The list has become shorter than the address says.
      if (pageOf(route) > last) return amend({ page: last > 1 ? String(last) : undefined });
      shown = { route, data, at: Date.now() };
    }
    trouble = response.ok ? undefined : { status: response.status, text: await response.text() };
  } catch {
    if (signal.aborted) return;
    trouble = { status: 0, text: "Lost contact with angd. Is it still running?" };
  }
  if (trouble && trouble.status >= 400 && trouble.status < 500) shown = undefined;
  if (moved && !trouble) part("main").replaceChildren();
  if (trouble?.status !== 401) timer = window.setTimeout(refresh, document.hidden ? HIDDEN_MS : REFRESH_MS);
  if (!trouble) followEditor(route.edit);
  draw();
  if (trouble?.status === 401) part("#token").focus();
  if (trouble) return;
  if (moved) part("main").focus({ preventScroll: true });
  const hasTurned = turned && document.activeElement !== part("#search");
  if (hasTurned) part("#list")?.focus({ preventScroll: true });
  if (!arrive() && (moved || hasTurned)) scrollTo(0, 0);
}

function unknown() {
  const { model, key } = current();
  const [what, back] = key === undefined ? ["model", undefined] : ["device", model];
  return h(
    "section.card",
    {},
    h("h1", {}, `No such ${what}`),
    h("p.empty", { role: "alert" }, trouble?.text),
    h("a", { href: link({ model: back }) }, back ? `All instances of ${back}` : "All models"),
  );
}

function signIn() {
  const refused = sessionStorage.getItem(TOKEN) !== null;
  const onsubmit = () => {
    const field = /** @type {HTMLInputElement} */ (part("#token"));
    sessionStorage.setItem(TOKEN, field.value.trim());
    // Its dots cannot be read to be corrected, so the next try starts afresh.
    field.value = "";
    refresh();
  };
  return h(
    "form.card",
    { onsubmit },
    h("h1", {}, h("label", { for: "token" }, "Token")),
    h("p.note", {}, "This angd asks for the token that is set under [http] in its config."),
    h(
      "div.heading",
      {},
      h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" }),
      h("button.button", {}, "Open"),
    ),
    refused && h("p.bad", { role: "alert" }, "That is not the token."),
  );
}

/** @returns {import("./dom.js").Child[]} */
function view() {
  if (!shown) return [trouble?.status === 401 && signIn(), isUnknown() && unknown()];
  const { route, data } = shown;
  if (route.edit !== undefined) return editorView();
  if (route.model) useZone(data.models[0].timezone);
  if ("detail" in data) return instanceView(data, route);
  return [alarmsUp(data, route), ...(route.model ? listing(data, route) : glance(data))];
}

function drawView() {
  const focused = document.activeElement;
  update(part("main"), view());
  // What had the focus has left the view. Tab goes on from near there, and Enter opens nothing.
  if (!focused?.isConnected) (focusedCard?.isConnected ? focusedCard : part("#list"))?.focus({ preventScroll: true });
}

function draw() {
  const { route = {}, data } = shown ?? {};
  const name = data && "detail" in data ? data.models[0].instances[0].name : undefined;
  /** @type {[string, string]} */
  const lost = isUnknown() ? ["waiting", "Not found"] : ["stale", "Not live"];
  const alarms = data && !trouble && alarmCount(data);
  const title = [trouble && lost[1], name, route.model, "angd"].filter(Boolean).join(" · ");
  document.title = alarms ? `(${alarms}) ${title}` : title;
  update(part("header"), header(route, name, data && !trouble ? standing(data) : [lost]));

  useZone(undefined);
  const age = shown ? ` What you see is from ${clock(shown.at, true)}; this page keeps trying.` : "";
  const alerts = trouble ? (trouble.status === 401 || isUnknown() ? [] : [trouble.text + age]) : (data?.problems ?? []);
  update(
    part("#alerts"),
    alerts.map((text) => h("p", {}, text)),
  );
  part("main").classList.toggle("old", trouble !== undefined && shown !== undefined);
  drawView();
  update(part("footer"), data ? footer(data) : []);
}

for (const type of ["pointermove", "pointerdown", "pointerup", "keydown", "focusin"]) {
  document.addEventListener(type, (event) => steer(event) && drawView());
}
document.addEventListener("focusin", () => (focusedCard = document.activeElement?.closest("[tabindex='-1']")));
document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("redraw", drawView);
addEventListener("resize", drawView);
addEventListener("reload", () => refresh());
addEventListener("hashchange", () => {
  for (const [id, text] of Object.entries({ search: current().search, "alarm-search": current().alarms })) {
    const search = document.getElementById(id);
    if (search instanceof HTMLInputElement) search.value = text ?? "";
  }
  refresh(true);
});
refresh();
