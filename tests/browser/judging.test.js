// Charts on which last week can be judged. One daemon serves them all.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, START, many, noise, open, photograph, publish, run, taken, until } from "./support.js";

const CURVE = 'horizon = "48h"\ncurve = true\ntarget = "v"\nunit = "kW"';
const MODELS = {
  spike: 'target = "v"\nhorizon = "5m"\nstep = "1m"',
  freezer: 'watch = [{ field = "volts", unit = "V" }, { field = "v", unit = "°C", above = -10 }]',
  code: 'watch = ["v"]',
  turbine: 'watch = [{ field = "power", given = ["wind"] }]',
  wind: 'target = "v"\nangle = true\nhorizon = 1\nwatch = true',
  rising: `${CURVE}\nthreshold = { above = 130 }`,
  over: `${CURVE}\nthreshold = { above = 3 }`,
};

test("charts", async (t) => {
  const tables = Object.entries(MODELS).map(
    ([name, table]) => `[model.${name}]\ntopic = "${name}"\ntime = "t"\nstale = "1d"\n${table}\n`,
  );
  const angd = await run(t, `${tables.join("")}[model.log]\ntopic = "log"\ntext = "line"\nthemes = 3\n`);
  const page = await open(t, angd.url);
  /** @type {(model: string, count: number, seconds: number, values: (n: number) => object) => Promise<void>} */
  const show = async (model, count, seconds, values) => {
    await publish(
      t,
      angd.port,
      many(count, (n) => [model, { t: START + seconds * n, ...values(n) }]),
    );
    await page.goto(`${angd.url}#model=${model}&key=`);
    await page.getByRole("heading", { name: model, level: 1 }).waitFor();
    await taken(page, count);
  };
  const plot = (name = "Observed and predicted") => page.getByRole("slider", { name, exact: true });
  const labels = (/** @type {string} */ kind, /** @type {string | undefined} */ name = undefined) =>
    plot(name).locator(`text.${kind}`).allTextContents();
  const click = (/** @type {string | RegExp} */ name) => page.getByRole("link", { name }).click();
  const tile = (/** @type {string} */ name) => page.locator(".tiles .card", { hasText: name }).innerText();

  await t.test("a spike that is the last reading of a step is listed with its own time", async () => {
    await show("spike", 1210, 20, (n) => ({
      v: n === 1200 ? 24.4 : 20 + 3 * Math.sin((Math.PI * n) / 600) + 0.1 * noise(n),
    }));
    assert.match(await page.locator(".unusual li").first().innerText(), /^2 Mar 2026, 07:40:00\s+24\.4$/);
  });

  await t.test("a watch has a chart for each field, which reaches a fault of nine days ago", async () => {
    const isFault = (/** @type {number} */ n) => n >= 1440 && n < 1560;
    await show("freezer", 10 * 1440, 60, (n) => ({ volts: 230 + noise(n), v: (isFault(n) ? -5 : -19) + Math.sin(n) }));
    await page.getByText(/until 3 Mar 2026, 03:\d\d:00/).waitFor();
    await click("Month");
    await plot("Readings of v").locator("rect.alarm").waitFor();
    assert.equal(await plot("Readings of volts").locator("rect.alarm").count(), 0);
    assert.equal(await plot("Readings of v").locator("line.level, path.interval").count(), 2);
    assert.equal((await plot("Readings of v").locator("path.observed").getAttribute("d"))?.match(/M/g)?.length, 1);
    await photograph(page, "freezer");
  });

  await t.test("it zooms by the alarm's link, by a drag and by a key, and back undoes that", async () => {
    const hours = () => {
      const route = new URLSearchParams(new URL(page.url()).hash);
      return (Number(route.get("to")) - Number(route.get("from"))) / 3600e3;
    };
    const shade = async () =>
      parseFloat(String(await plot("Readings of v").locator("rect.alarm").getAttribute("width")));
    await click(/^3 Mar 2026, 01:00/);
    await until("the fault to fill a fifth", async () => (await shade()) > 20);
    const around = hours();
    await photograph(page, "zoomed");
    await plot("Readings of v").scrollIntoViewIfNeeded();
    const { x, y, width } = (await plot("Readings of v").locator("line.grid").first().boundingBox()) ?? assert.fail();
    await page.mouse.move(x + width / 4, y - 50);
    await page.mouse.down();
    await page.mouse.move(x + (3 * width) / 4, y - 50, { steps: 3 });
    await page.mouse.up();
    await until("half of the time", async () => Math.abs(hours() - around / 2) < 0.1 && (await shade()) > 40);
    await plot("Readings of v").press("-");
    await until("three times that", () => Math.abs(hours() - 1.5 * around) < 0.3);
    await page.goBack();
    await until("the former zoom", () => Math.abs(hours() - around / 2) < 0.1);
  });

  await t.test("a fault code does not flatten the real fault", async () => {
    await show("code", 900, 60, (n) => ({ v: n === 800 ? -127 : (n > 600 && n < 630 ? -12 : -19) + Math.sin(n) }));
    assert.ok((await labels("value", "Readings of v")).every((label) => Number(label) > -25));
    await plot("Readings of v").press("n");
    assert.match(String(await plot("Readings of v").getAttribute("aria-valuetext")), /14:20:00 · Off the scale -127/);
    await photograph(page, "code");
  });

  await t.test("a source that is given another has its expected value and its band", async () => {
    const wind = (/** @type {number} */ n) => 8 + 4 * Math.sin(n / 17) + 2 * Math.sin(n / 5);
    await show("turbine", 1000, 1800, (n) => ({ wind: wind(n), power: 100 * wind(n) + 20 * noise(n) }));
    await click("Week");
    await page.locator("[aria-current]", { hasText: "Week" }).waitFor();
    await page.getByText("Expected from wind").waitFor();
    await plot("Readings of power").press("End");
    for (const key of ["ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
    const text = String(await plot("Readings of power").getAttribute("aria-valuetext"));
    const found = /Observed ([\d,]+) · Expected ([\d,]+) · Usual range/.exec(text) ?? assert.fail(text);
    const [observed, expected] = found.slice(1).map((number) => Number(number.replace(",", "")));
    assert.ok(Math.abs(observed - expected) < 100, text);
    await photograph(page, "given");
  });

  await t.test("an angle near north is one line", async () => {
    await show("wind", 400, 60, (n) => ({ v: (360 + 15 * Math.sin(n / 9) + 3 * noise(n)) % 360 }));
    for (const name of ["Observed and predicted", "Readings of v"]) {
      const path = String(await plot(name).locator("path.observed").getAttribute("d"));
      const heights = (path.match(/(?<= )[\d.]+/g) ?? []).map(Number);
      assert.ok(heights.length > 200 && heights.slice(1).every((y, at) => Math.abs(y - heights[at]) < 60));
      assert.ok((await labels("value", name)).join(" ").match(/3[45]0 0 [12]0/), name);
    }
    await photograph(page, "angle");
  });

  const power = (/** @type {number} */ n) => ({ v: 120 + 20 * Math.sin((Math.PI * n) / 12) + noise(n) });

  await t.test("a threshold has its line and its crossing, or says that it is passed", async () => {
    await show("over", 100, 3600, power);
    assert.match(await tile("Threshold"), /Above it now\s+above 3\skW/);
    assert.equal(await plot().locator("line.event").count(), 0);
    await show("rising", 34 * 24 - 4, 3600, power);
    assert.match(await tile("Chance of going above 130"), /100%\s+around Sun,? 0[45]:00/);
    assert.equal(await plot().locator("line.level, line.event").count(), 2);
    await photograph(page, "threshold");
  });

  await t.test("a week has weekdays on its axis, also on a phone", async () => {
    await page.setViewportSize(PHONE);
    await click("Week");
    await page.getByText("The week up to").waitFor();
    assert.match((await labels("time")).join(" "), /Mon Tue Wed Thu Fri Sat Sun/);
    await photograph(page, "curve-week");
    await page.setViewportSize(PHONE);
    await click("Month");
    await page.getByText("The month up to").waitFor();
    assert.ok((await labels("time")).length >= 4);
    await photograph(page, "curve-month");
    assert.match((await labels("time")).join(" "), /^Mon,? 9 Mar/);
  });

  await t.test("a text model's error is one line, and noise ends its good verdict", async () => {
    const lines = ["pump motor started", "inlet valve opened", "door sensor tripped"];
    await page.goto(`${angd.url}#model=log&key=`);
    /** @type {(count: number, line: (n: number) => string, total: number) => Promise<void>} */
    const log = async (count, line, total) => {
      await publish(
        t,
        angd.port,
        many(count, (n) => ["log", { line: line(n) }]),
      );
      await taken(page, total);
    };
    await log(600, (n) => lines[n % 3], 600);
    await page.locator(".verdict.good").waitFor();
    const letter = (/** @type {number} */ n) => "ghjklmnprstvwxyz"[Math.floor(1e6 * Math.abs(noise(n))) % 16];
    const word = (/** @type {number} */ n) => [0, 1, 2, 3, 4].map((at) => letter(5 * n + at)).join("");
    await log(3000, (n) => [0, 1, 2].map((at) => word(3 * n + at)).join(" "), 3600);
    await page.locator(".verdict.poor").getByText("No better than").waitFor();
    assert.equal((await plot("Error over time").locator("path.predicted").getAttribute("d"))?.match(/M/g)?.length, 1);
    await photograph(page, "noise");
  });
});
