import assert from "node:assert/strict";
import { test } from "node:test";
import { START, many, noise, open, proxied, publish, run, taken } from "./support.js";

test("the page works under a path behind a proxy", async (t) => {
  const angd = await run(t, 'http.token = "sesame"\n[model.m]\ntopic = "m/+"\ntarget = "v"\ntime = "t"\nhorizon = 1\n');
  await publish(
    t,
    angd.port,
    many(100, (n) => ["m/hall", { t: START + 60 * n, v: noise(n) }]),
  );
  const { base, strays } = await proxied(t, angd.url);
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
