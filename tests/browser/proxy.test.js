import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { START, many, noise, open, publish, run, taken } from "./support.js";

/** @import { AddressInfo } from "node:net" */

const PATH = "/api/ingress/abc/";

test("the page works under a path behind a proxy", async (t) => {
  const angd = await run(t, 'http.token = "sesame"\n[model.m]\ntopic = "m/+"\ntarget = "v"\ntime = "t"\nhorizon = 1\n');
  await publish(
    t,
    angd.port,
    many(100, (n) => ["m/hall", { t: START + 60 * n, v: noise(n) }]),
  );
  /** @type {string[]} */
  const strays = [];
  const proxy = createServer(({ url = "", headers }, response) => {
    if (!url.startsWith(PATH)) return void (strays.push(url), response.writeHead(404).end());
    request(angd.url + url.slice(PATH.length), { headers, agent: false }, (answer) =>
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    )
      .on("error", () => response.destroy())
      .end();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const base = `http://127.0.0.1:${/** @type {AddressInfo} */ (proxy.address()).port}${PATH}`;

  const page = await open(t, base);
  await page.getByLabel("Token").fill("sesame");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "m", exact: true }).click();
  await page.getByRole("searchbox").fill("hal");
  await page.getByRole("link", { name: "hall" }).click();
  await taken(page, 100);
  await page.getByRole("link", { name: "Week" }).click();
  await page.getByText("All of the history").waitFor();
  await page.reload();
  await taken(page, 100);
  await page.getByRole("link", { name: "angd" }).click();
  await page.getByRole("heading", { name: "Models" }).waitFor();
  assert.equal(page.url(), `${base}#`);
  assert.deepEqual(strays, []);
});
