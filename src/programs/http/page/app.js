// Asks the daemon for the open view, draws it, and says when the daemon is lost.

import { alarmsUp } from "./alarms.js";
import { give } from "./commands.js";
import { steer } from "./cursor.js";
import { h, update } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { instanceView } from "./instance.js";
import { listing } from "./listing.js";
import { glance } from "./models.js";
import { current, link, pageOf, pagesOf, source } from "./route.js";

/** @import { CloseUp, Overview } from "./api.js" */
/** @import { Route } from "./route.js" */

const REFRESH_MS = 1000;
/** Longer than the daemon waits for its engine, so that its own account of that arrives first. */
const PATIENCE_MS = 8000;

/** Behind a proxy, another angd may have the same origin. */
const TOKEN = `token ${location.pathname}`;

const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** The last answer. @type {{ route: Route, data: Overview | CloseUp, at: number } | undefined} */
let shown;
/** Why there is no newer one: the HTTP status, or 0 for none. @type {{ status: number, text: string } | undefined} */
let trouble;
let request = new AbortController();
let timer = 0;

/** @type {(a: Route, b: Route) => boolean} */
const sameView = (a, b) => a.model === b.model && a.key === b.key;

/** Whether the open view is of a model or a device that angd does not have. */
const isUnknown = () => trouble?.status === 404 && Boolean(current().model);

/** @returns {Record<string, string>} */
function credentials() {
  const token = sessionStorage.getItem(TOKEN);
  // A header holds bytes, and the daemon compares those of UTF-8.
  return token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
}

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
      const last = route.model && route.key === undefined ? pagesOf(data.models[0]) : Infinity;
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
  if (!document.hidden && trouble?.status !== 401) timer = window.setTimeout(refresh, REFRESH_MS);
  draw();
  if (trouble?.status === 401) part("#token").focus();
  else if (moved && !trouble) {
    part("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (turned && !trouble && document.activeElement !== part("#search")) {
    part("#list")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/**
 * Changes the view in a way that the back button need not undo.
 * @param {Route} change
 */
function amend(change) {
  history.replaceState(null, "", link({ ...current(), ...change }));
  refresh();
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
  return h(
    "form.card",
    {},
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

function view() {
  if (!shown) return [trouble?.status === 401 && signIn(), isUnknown() && unknown()];
  const { route, data } = shown;
  if ("detail" in data) return instanceView(data, route);
  return [
    h("div", { hidden: data.alarms.length === 0 }, alarmsUp(data)),
    ...(route.model ? listing(data, route) : glance(data)),
  ];
}

function draw() {
  const { model, key } = shown?.route ?? {};
  const name = key !== undefined && shown?.data.models[0].instances[0].name;
  const problems = trouble ? [] : (shown?.data.problems ?? []);
  const { alarms = [], models = [] } = shown?.data ?? {};
  let [look, word] = ["predicting", "Live"];
  if (isUnknown()) [look, word] = ["waiting", "Not found"];
  else if (trouble) [look, word] = ["stale", "Not live"];
  else if (problems.length > 0 || alarms.length > 0 || models.some((model) => model.problems.length > 0)) {
    [look, word] = ["waiting", "Needs attention"];
  }
  document.title = [trouble && word, name, model, "angd"].filter(Boolean).join(" · ");
  update(part("header"), [
    h(
      "nav",
      { "aria-label": "You are here" },
      h("a.brand", { href: "#" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "angd"),
      model && h("a", { href: link({ model }) }, model),
      name && h("span", {}, name),
    ),
    h(`span.badge.${look}`, {}, word),
  ]);

  const age = shown ? ` What you see is from ${clock(shown.at)}; this page keeps trying.` : "";
  const alerts = trouble && trouble.status !== 401 && !isUnknown() ? [trouble.text + age] : problems;
  update(
    part("#alerts"),
    alerts.map((text) => h("p", {}, text)),
  );
  part("main").classList.toggle("old", trouble !== undefined && shown !== undefined);
  const focused = document.activeElement;
  update(part("main"), view());
  // What had the focus has left the list. Tab goes on from there, and Enter opens nothing.
  if (!focused?.isConnected) part("#list")?.focus({ preventScroll: true });

  const health = shown?.data.health;
  const facts = health && [
    `angd ${shown?.data.version}, up ${duration(health.uptime_seconds)}`,
    `Broker: ${health.broker}`,
    `${count(health.messages_received)} messages in, ${count(health.predictions_published)} predictions out`,
    health.predictions_dropped > 0 && `${count(health.predictions_dropped)} predictions dropped`,
  ];
  update(
    part("footer"),
    (facts ?? []).map((fact) => fact && h("span", {}, fact)),
  );
}

for (const type of ["pointermove", "pointerdown", "keydown", "focusin"]) {
  document.addEventListener(type, (event) => steer(event) && update(part("main"), view()));
}
document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== "search") return;
  amend({ search: target.value, page: undefined });
});
document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement) || !target.dataset.command || !shown) return;
  await give(target.dataset.command, shown.route, credentials());
  refresh();
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (part("#token"));
  sessionStorage.setItem(TOKEN, field.value.trim());
  // Its dots cannot be read to be corrected, so the next try starts afresh.
  field.value = "";
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", () => {
  const search = document.querySelector("#search");
  if (search instanceof HTMLInputElement) search.value = current().search ?? "";
  refresh(true);
});
refresh();
