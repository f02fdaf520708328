import assert from "node:assert/strict";
import { test } from "node:test";
import { open, photograph, start, tabTo, until } from "./support.js";

test("the page of the live demo", async (t) => {
  const demo = await start(t, "demo");
  const page = await open(t, demo.url);
  const plot = page.getByRole("slider", { name: "Observed and predicted" });
  const readout = async () => (await plot.getAttribute("aria-valuetext")) ?? "";

  await t.test("shows every model at a glance", async () => {
    const card = (/** @type {string} */ name) =>
      page.locator("section", { has: page.getByRole("heading", { name, exact: true }) });
    await card("boiler").getByText("2 predicting").waitFor();
    await card("boiler")
      .getByText(/^Overall: .+ than the baseline/)
      .waitFor();
    await card("mackey_glass")
      .getByText(/less error/)
      .waitFor();
    await card("mine").getByText("Waiting for demo/mine").waitFor();
    await photograph(page, "models");
  });

  await t.test("reaches an instance by keyboard, and charts it live", async () => {
    await tabTo(page, "east");
    await page.keyboard.press("Enter");
    for (const look of ["observed", "predicted", "interval", "ahead"]) {
      assert.match((await plot.locator(`path.${look}`).getAttribute("d")) ?? "", /^M([\d. ]+[LMZ]+){10}/, look);
    }
    await plot.locator("circle.anomaly").first().waitFor();
    await page.getByRole("slider", { name: "Error over time" }).locator("path.baseline").waitFor();

    const before = await readout();
    await until("a newer forecast", async () => (await readout()) !== before);
    await photograph(page, "instance");
  });

  await t.test("reads out by keyboard what the API holds, and keeps the place as it refreshes", async () => {
    await tabTo(page, "Observed and predicted");
    await page.keyboard.press("End");
    assert.match(await readout(), /Forecast ahead [\d.]+.°C · 90% interval/);
    for (const key of ["PageUp", "PageUp", "ArrowLeft"]) await page.keyboard.press(key);
    // A ring may be a point by itself.
    while (!(await readout()).includes("Observed")) await page.keyboard.press("ArrowLeft");
    const text = await readout();
    const [, time, observed] = /^(\S+).* Observed (?:\(.+\) )?([\d.]+)/.exec(text) ?? assert.fail(text);
    /** @type {import("../../src/programs/http/page/api.js").CloseUp} */
    const { detail, models } = await (await fetch(`${demo.url}api/instance?model=boiler&key=east`)).json();
    const local = (/** @type {string} */ at) =>
      new Date(at).toLocaleTimeString("en-GB", { timeZone: models[0].timezone });
    const point = detail.past.find((point) => local(point.time) === time);
    assert.ok(Math.abs(Number(observed) - Number(point?.observed)) <= 0.051, text);

    const line = () => plot.locator("path.observed").getAttribute("d");
    const before = await line();
    await until("a refresh", async () => (await line()) !== before);
    assert.ok((await readout()).startsWith(time));
    assert.ok(await plot.evaluate((element) => element === document.activeElement));
    await plot.hover({ position: { x: 100, y: 100 } });
    assert.notEqual(await page.locator("figcaption").first().textContent(), text);
  });

  await t.test("shows each theme's words and its share over time", async () => {
    await page.goto(`${demo.url}#model=log&key=`);
    await page.locator(".words").getByText("burner").first().waitFor();
    assert.equal(await page.getByRole("slider", { name: /^Theme \d$/ }).count(), 4);
    await photograph(page, "themes");
  });

  await t.test("says when it has lost the daemon, and when it is back", async () => {
    const lost = page.getByRole("alert").getByText("Lost contact with angd");
    demo.child.kill("SIGSTOP");
    await lost.waitFor();
    demo.child.kill("SIGCONT");
    await lost.waitFor({ state: "detached" });
    await demo.stop();
    await lost.waitFor();
    assert.match(await page.title(), /^Not live/);
    await photograph(page, "lost");
  });
});
