// The add-on's first start, and its page in Home Assistant's sidebar, against a stand-in for the Supervisor.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { open, publish, run, start } from "./support.js";

/** @import { AddressInfo } from "node:net" */

/** Not the address that the browser and the test come from. */
const SUPERVISOR = "127.0.0.2";
const ENTRY = "/api/hassio_ingress/abc123/";
/** Chromium takes every name under localhost for this machine. angd knows none of them. */
const HOME = "home.localhost";
const TOKEN = "the add-on's token";

/**
 * The service `mqtt`, and ingress, which passes on the browser's headers and needs its session's cookie.
 * @param {import("node:test").TestContext} t
 * @param {number} broker
 * @param {() => string} page
 */
async function supervisor(t, broker, page) {
  const api = createServer(({ url, headers }, answer) => {
    if (url !== "/services/mqtt" || headers.authorization !== `Bearer ${TOKEN}`) return answer.writeHead(401).end();
    answer.end(JSON.stringify({ result: "ok", data: { host: "127.0.0.1", port: broker, ssl: false } }));
  });
  const home = createServer(({ url = "", headers }, answer) => {
    if (url === "/") {
      answer.writeHead(200, { "content-type": "text/html", "set-cookie": `ingress_session=1; Path=${ENTRY}` });
      return answer.end(`<iframe src="${ENTRY}" width="1000" height="800"></iframe>`);
    }
    if (!url.startsWith(ENTRY) || headers.cookie !== "ingress_session=1") return answer.writeHead(401).end();
    request(page() + url.slice(ENTRY.length), { headers, localAddress: SUPERVISOR }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers)),
    )
      .on("error", () => answer.destroy())
      .end();
  });
  const listen = async (/** @type {typeof api} */ server, /** @type {string} */ address) => {
    await once(server.listen(0, address), "listening");
    t.after(() => void server.close().closeAllConnections());
    return /** @type {AddressInfo} */ (server.address()).port;
  };
  return {
    api: `${SUPERVISOR}:${await listen(api, SUPERVISOR)}`,
    home: `http://${HOME}:${await listen(home, "127.0.0.1")}/`,
  };
}

test("the add-on scans, and shows its page through ingress and no other way", async (t) => {
  const broker = await run(t, "");
  const folder = mkdtempSync(join(tmpdir(), "angd-add-on-"));
  const config = join(folder, "angd.toml");
  const { api, home } = await supervisor(t, broker.port, () => angd.url);
  const report = () => publish(t, broker.port, [["zigbee2mqtt/kitchen", { temperature: 21.5 }]]).catch(() => {});
  const sensor = setInterval(report, 500);
  t.after(() => clearInterval(sensor));

  Object.assign(process.env, { SUPERVISOR_TOKEN: TOKEN, STATE_DIRECTORY: join(folder, "state") });
  const places = ["--config", config, "--supervisor", api, "--listen", "127.0.0.1:0"];
  const angd = await start(t, "add-on", ...places, "--seconds", "1");
  t.after(() => rmSync(folder, { recursive: true }));
  assert.match(readFileSync(config, "utf8"), /^topic = "zigbee2mqtt\/\+"/m);

  const panel = (await open(t, home)).frameLocator("iframe");
  await panel.getByRole("link", { name: "kitchen", exact: true }).click();
  await panel.getByRole("heading", { name: "kitchen" }).waitFor();
  await panel.getByText("21.5").first().waitFor();

  for (const path of ["", "api/models", "metrics", "healthz"]) {
    const answer = await fetch(angd.url + path, { headers: { "x-forwarded-for": SUPERVISOR } });
    assert.equal(answer.status, 403, path);
  }
});
