// The add-on's first start, and its page in Home Assistant's sidebar, against a stand-in for the Supervisor.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import { open, publish, run, start, until } from "./support.js";

/** @import { AddressInfo } from "node:net" */

/** Not the address that the browser and the test come from. */
const SUPERVISOR = "127.0.0.2";
const ENTRY = "/api/hassio_ingress/abc123/";
/** Chromium takes every name under localhost for this machine. angd knows none of them. */
const HOME = "home.localhost";
const TOKEN = "the add-on's token";
const METER = { state_class: "total_increasing", unit_of_measurement: "kWh" };
const ENTITIES = [
  { entity_id: "sensor.grid", state: "12.5", attributes: METER },
  { entity_id: "sensor.attic", state: "17", attributes: { friendly_name: "Under the <roof>" } },
];
/** What a Home Assistant without a recorder answers. @type {Record<string, unknown>} */
const ANSWERS = {
  get_config: { state: "RUNNING", time_zone: "Europe/Berlin", latitude: 48.1, longitude: 11.6 },
  get_states: ENTITIES,
  "energy/get_prefs": { energy_sources: [{ type: "grid", stat_energy_from: "sensor.grid" }] },
  subscribe_entities: null,
};

/** @param {import("ws").WebSocket} socket */
function homeAssistant(socket) {
  const send = (/** @type {object} */ message) => socket.send(JSON.stringify(message));
  send({ type: "auth_required" });
  socket.on("message", (text) => {
    const { id, type, access_token: token } = JSON.parse(String(text));
    if (type === "auth") return send({ type: token === TOKEN ? "auth_ok" : "auth_invalid" });
    const error = { code: "unknown_command", message: "Unknown command." };
    send({ id, type: "result", ...(type in ANSWERS ? { result: ANSWERS[type] } : { error }) });
    const states = ENTITIES.map((one) => [one.entity_id, { s: one.state, a: one.attributes }]);
    if (type === "subscribe_entities") send({ id, type: "event", event: { a: Object.fromEntries(states) } });
  });
}

/** @type {(t: import("node:test").TestContext, server: import("node:http").Server, address: string) => Promise<number>} */
async function listen(t, server, address) {
  await once(server.listen(0, address), "listening");
  t.after(() => void server.close().closeAllConnections());
  return /** @type {AddressInfo} */ (server.address()).port;
}

/**
 * The service `mqtt`, the way to Home Assistant, and ingress, which passes on the browser's headers and needs its session's cookie.
 * @param {import("node:test").TestContext} t
 * @param {number} broker
 * @param {string} page
 */
async function supervisor(t, broker, page) {
  const api = createServer(({ url, headers }, answer) => {
    if (url !== "/services/mqtt" || headers.authorization !== `Bearer ${TOKEN}`) return answer.writeHead(401).end();
    answer.end(JSON.stringify({ result: "ok", data: { host: "127.0.0.1", port: broker, ssl: false } }));
  });
  new WebSocketServer({ server: api, path: "/core/api/websocket" }).on("connection", homeAssistant);
  const home = createServer((asked, answer) => {
    const { url = "", headers, method } = asked;
    if (url === "/") {
      answer.writeHead(200, { "content-type": "text/html", "set-cookie": `ingress_session=1; Path=${ENTRY}` });
      return answer.end(`<iframe src="${ENTRY}" width="1000" height="800"></iframe>`);
    }
    if (!url.startsWith(ENTRY) || headers.cookie !== "ingress_session=1") return answer.writeHead(401).end();
    const passed = request(page + url.slice(ENTRY.length), { headers, method, localAddress: SUPERVISOR }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    asked.pipe(passed.on("error", () => answer.writeHead(502, { refresh: "1" }).end("Bad gateway")));
  });
  return {
    api: `${SUPERVISOR}:${await listen(t, api, SUPERVISOR)}`,
    home: `http://${HOME}:${await listen(t, home, "127.0.0.1")}/`,
  };
}

test("the add-on waits, scans, offers entities and the weather, and shows its page only through ingress", async (t) => {
  const broker = await run(t, "");
  const folder = mkdtempSync(join(tmpdir(), "angd-add-on-"));
  const config = join(folder, "angd.toml");
  const probe = createServer();
  const port = await listen(t, probe, "127.0.0.1");
  probe.close();
  const { api, home } = await supervisor(t, broker.port, `http://127.0.0.1:${port}/`);
  // A proxy that lets nothing through keeps the requests to Open-Meteo on this machine.
  /** @type {unknown[]} */
  const outside = [];
  const proxy = createServer().on("connect", ({ url }, socket) => (outside.push(url), socket.destroy()));
  const through = `http://127.0.0.1:${await listen(t, proxy, "127.0.0.1")}`;
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
  const report = () => publish(t, broker.port, [["zigbee2mqtt/kitchen", { temperature: 21.5 }]]).catch(() => {});
  const sensor = setInterval(report, 500);
  t.after(() => clearInterval(sensor));

  Object.assign(process.env, { SUPERVISOR_TOKEN: TOKEN, STATE_DIRECTORY: join(folder, "state") });
  const places = ["--config", config, "--supervisor", api, "--listen", `127.0.0.1:${port}`];
  const panel = (await open(t, home)).frameLocator("iframe");
  process.env.ALL_PROXY = through;
  const starting = start(t, "add-on", ...places, "--seconds", "4");
  await panel.getByText("listens to the broker for 4 s").waitFor();
  const angd = await starting;
  t.after(() => rmSync(folder, { recursive: true }));
  assert.match(readFileSync(config, "utf8"), /^entity = "sensor.grid"[^]*^topic = "zigbee2mqtt\/\+"/m);

  await panel.getByRole("link", { name: "Add a model" }).click();
  await panel.getByText("Under the <roof> (sensor.attic)").click();
  await panel.getByText("It starts trained on what Home Assistant has recorded.").waitFor();
  await panel.getByRole("button", { name: "Save" }).click();
  await panel.getByRole("heading", { name: "attic" }).waitFor();
  await panel.getByRole("link", { name: "angd" }).click();

  assert.deepEqual(outside, []);
  await panel.getByRole("button", { name: "Use Open-Meteo" }).click();
  await panel.getByRole("link", { name: /Weather data by Open-Meteo.com/ }).waitFor();
  await panel.getByText("Open-Meteo gives no forecast").waitFor();
  assert.equal(await until("a request for the weather", () => outside[0]), "api.open-meteo.com:443");
  assert.match(readFileSync(config, "utf8"), /^\[weather\]/m);

  await panel.getByRole("link", { name: "kitchen", exact: true }).click();
  await panel.getByRole("heading", { name: "kitchen" }).waitFor();
  await panel.getByText("21.5").first().waitFor();

  for (const path of ["", "api/models", "metrics", "healthz"]) {
    const answer = await fetch(angd.url + path, { headers: { "x-forwarded-for": SUPERVISOR } });
    assert.equal(answer.status, 403, path);
  }
});
