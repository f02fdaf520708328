// Why, what if, and whether it is better than another forecast.

import assert from "node:assert/strict";
import { test } from "node:test";
import { START, many, noise, open, photograph, proxied, publish, run, taken, until } from "./support.js";

const HOURS = 30 * 24;
const air = (/** @type {number} */ n) => 5 + 6 * Math.sin(n / 41) + 3 * Math.sin(n / 9.1);
const heat = (/** @type {number} */ n) => 4 - 0.2 * air(n) + 0.5 * Math.sin((Math.PI * n) / 12);
const number = (/** @type {string} */ text) => Number(/[-+]?[\d.]+/.exec(text)?.[0]);

test("questions", async (t) => {
  const angd = await run(
    t,
    `[model.heat]\ntopic = "heat"\ntarget = "v"\ntime = "t"\nstale = "1d"\nunit = "kW"\nhorizon = "48h"\ncurve = true
    inputs = [{ topic = "weather", field = "air", time = "t", ahead = true }]
    [model.rival]\ntopic = "heat"\ntarget = "v"\ntime = "t"\nstale = "1d"\nunit = "kW"\nhorizon = "48h"\ncurve = true
    other_forecast = { topic = "service", field = "kw", time = "t" }
    [model.soft]\ntopic = "soft"\ntarget = "y"\ntime = "t"\nstale = "1d"\ninputs = ["x", "mode"]\n`,
  );
  /** @type {(n: number, value: (n: number) => object) => object[]} */
  const ahead = (n, value) =>
    Array.from({ length: 80 }, (_, lead) => ({ t: START + 3600 * (n + lead), ...value(n + lead) }));
  /** @type {[string, unknown][]} */
  const messages = [];
  for (let n = 0; n < HOURS; n++) {
    messages.push(["heat", { t: START + 3600 * n, v: heat(n) + 0.05 * noise(n) }]);
    if (n % 24 > 0) continue;
    messages.push(["weather", ahead(n, (at) => ({ air: air(at) }))]);
    messages.push(["service", ahead(n, (at) => ({ kw: heat(at) + 0.6 * Math.sin(at / 7) }))]);
  }
  const boost = (/** @type {number} */ n) => noise(n + 0.5) > 0;
  await publish(t, angd.port, [
    ...messages,
    ...many(1500, (n) => [
      "soft",
      { t: START + 60 * n, x: noise(n), mode: boost(n) ? "boost" : "eco", y: 10 + 2 * noise(n) + 3 * Number(boost(n)) },
    ]),
  ]);
  const { base, strays } = await proxied(t, angd.url);
  const page = await open(t, `${base}#model=heat&key=`);
  await taken(page, HOURS);
  const card = (/** @type {string} */ title) => page.locator(`[data-key="${title}"]`);
  const tomorrow = (/** @type {string} */ title) => card(title).locator(".parts", { hasText: "Tomorrow" });

  await t.test("tomorrow's parts add up to it, and the response has its sign", async () => {
    const total = number(await tomorrow("Why").locator("h3").innerText());
    const parts = await tomorrow("Why").locator("li").allInnerTexts();
    assert.ok(parts[0].startsWith("usual") && parts[1].startsWith("air"), String(parts));
    assert.ok(
      Math.abs(parts.map(number).reduce((a, b) => a + b) - total) <= 0.05 * (parts.length + 1),
      `${total}: ${parts}`,
    );
    await card("How it follows each input").getByText("It falls with air").waitFor();
    await page.getByRole("img", { name: /^air: [\d.]+\skW at / }).waitFor();
  });

  await t.test("five degrees less take more heat, at the chosen times only", async () => {
    const before = number(await tomorrow("Why").locator("h3").innerText());
    const more = async () => number(await tomorrow("What if").locator("h3").innerText()) - before;
    await page.getByLabel("How to change air").selectOption("change by");
    await page.getByLabel("air", { exact: true }).fill("-5");
    await page.keyboard.press("Enter");
    // The truth is 1 kW more for 24 hours.
    assert.ok(Math.abs((await more()) - 24) < 8, String(await more()));
    await page.getByRole("slider", { name: "What if" }).locator("path.baseline").waitFor();
    await photograph(page, "what-if");
    await page.getByLabel("Until").selectOption({ index: 3 });
    await page.getByRole("button", { name: "Ask" }).press("Enter");
    await until("tomorrow to be as it was", async () => Math.abs(await more()) < 3);
  });

  await t.test("a month has what was forecast all along, how far ahead, and the other forecast", async () => {
    await page.goto(`${base}#model=rival&key=`);
    await page.locator(".verdict").getByText("than the other forecast").waitFor();
    await page.locator(".tiles").getByText("The other forecast", { exact: true }).waitFor();
    const plot = page.getByRole("slider", { name: "Observed and predicted" });
    for (const span of ["Week", "Month"]) {
      await page.getByRole("link", { name: span }).click();
      await page.getByText(span === "Week" ? "The week up to" : /The month up to|All of the history/).waitFor();
      await plot.press("Home");
      // Nothing had been forecast for a new model's first days.
      for (let presses = 0; presses < (span === "Month" ? 6 : 0); presses++) await page.keyboard.press("PageDown");
      const text = String(await plot.getAttribute("aria-valuetext"));
      assert.match(text, /Observed.* Forecast 48 h ahead .* Forecast 24 h ahead .* Other forecast /);
      await photograph(page, `forecasts-${span.toLowerCase()}`);
    }
    await plot.press("End");
    assert.match(String(await plot.getAttribute("aria-valuetext")), /Forecast ahead .* Other forecast /);
    await page.getByRole("link", { name: "angd" }).click();
    await page
      .locator("td")
      .getByText(/^tomorrow [\d.]+\skWh$/)
      .first()
      .waitFor();
  });

  await t.test("a soft sensor is asked about a number and a word, and says when it extrapolates", async () => {
    await page.goto(`${base}#model=soft&key=`);
    await taken(page, 1500);
    await page.getByLabel("x", { exact: true }).fill("0.5");
    await card("What if").getByRole("combobox", { name: "mode" }).selectOption("boost");
    await page.getByRole("button", { name: "Ask" }).click();
    assert.ok(Math.abs(number(await card("What if").locator("h3").innerText()) - 14) < 0.3);
    await page.getByLabel("x", { exact: true }).fill("90");
    await page.keyboard.press("Enter");
    await card("What if").locator(".poor").waitFor();
    await photograph(page, "soft");
    assert.deepEqual(strays, []);
  });
});
