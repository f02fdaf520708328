// What the overview and the lists say when things go wrong at scale.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, START, many, noise, open, photograph, publish, run, until } from "./support.js";

/** @import { Page } from "playwright-core" */

/** @type {(page: Page, names: string[]) => Promise<unknown>} */
const starts = (page, names) =>
  until(`a list from ${names}`, async () => {
    return String((await page.locator("tbody a").allTextContents()).slice(0, names.length)) === String(names);
  });

test("each misspelt field is marked, and a right config waits", async (t) => {
  const forecast = 'target = "temperature"\nhorizon = 1';
  const wrong = {
    tmp: 'watch = ["temperature", "tmp"]',
    stamp: `${forecast}\ntime = "stamp"`,
    runing: `${forecast}\nlearn_while = "runing"`,
    humdity: `${forecast}\ninputs = ["humdity"]`,
    beside: `${forecast}\nwatch = ["beside"]`,
  };
  const tables = Object.entries({ ...wrong, right: 'target = "co2"\nhorizon = 1' });
  const angd = await run(t, tables.map(([name, table]) => `[model.${name}]\ntopic = "z/+"\n${table}\n`).join(""));
  await publish(
    t,
    angd.port,
    many(40, (n) => ["z/hall", { temperature: 20 + noise(n), humidity: 50, running: true, t: n }]),
  );
  const page = await open(t, angd.url);
  for (const name of Object.keys(wrong)) {
    const card = page.locator(`.troubled[data-key=${name}]`);
    await card.locator(".problem.bad").getByText(`has had the field "${name}"`).waitFor();
    await card.getByText("Check the config").waitFor();
  }
  const right = page.locator("[data-key=right]");
  assert.deepEqual(await right.locator(".badge").allTextContents(), ["Waiting"]);
  assert.match(await right.innerText(), /They have humidity, running, t, temperature/);
  assert.equal(await page.getByRole("button").or(page.getByText("Add a model")).count(), 0);
  await photograph(page, "fields");
  await page.goto(`${angd.url}#model=right`);
  await page.locator("header").getByText("Live").waitFor();
});

test("a fleet in trouble", async (t) => {
  const angd = await run(
    t,
    `[model.cold]\ntopic = "cold/+"\nwatch = [{ field = "v", above = -10 }]\ntime = "t"\nstale = "1d"\ntimezone = "America/New_York"
    [model.pump]\ntopic = "pump/+"\ntarget = "v"\nhorizon = 1\nstale = "1d"\n`,
  );
  await publish(t, angd.port, [
    ...many(137, (n) => [`cold/f${n}`, { t: START, v: n < 130 ? -5 : -19 }]),
    ["pump/pump-99", { v: 1 }],
  ]);
  const page = await open(t, angd.url);
  await page.getByRole("link", { name: "pump-99" }).waitFor();
  await publish(t, angd.port, [
    ...many(300, (n) => [`pump/pump-${n}`, { v: n === 99 ? undefined : 1 }]),
    ...["Küche", "Cafe\u0301"].map((name) => /** @type {[string, unknown]} */ ([`pump/${name}`, { v: 1 }])),
    ["pump/pump-99", { battery: 90 }],
  ]);

  await t.test("130 alarms are folded, counted and filtered", async () => {
    const summary = page.locator("summary", { hasText: "130 alarms are up" });
    await summary.waitFor();
    assert.equal(await page.title(), "(130) angd");
    assert.ok(Number((await page.getByRole("heading", { name: "Models" }).boundingBox())?.y) < 200);
    await page.locator("[data-key=cold] .badge.bad").getByText("130 in alarm").waitFor();
    assert.equal(await page.locator("[data-key=cold] .badge.predicting").count(), 0);
    await photograph(page, "alarms-folded");
    await summary.press("Enter");
    await page.getByText("These are the latest 100").waitFor();
    await page.getByLabel("Filter alarms").fill("f12");
    await page.getByText("11 of 130 match").waitFor();
    assert.equal(await page.locator(".events li").count(), 11);
    await photograph(page, "alarms-open");
  });

  await t.test("an alarm has one zone, which is its model's and is named", async () => {
    const text = await page.locator(".events li").first().innerText();
    assert.match(text, /since 1 Mar 2026, 19:00:00\s[^]*at 19:00 on 1 Mar[^]*Times are in America\/New York/);
    await page.getByRole("link", { name: "130 in alarm" }).click();
    await page.getByText("Page 1 of 3").waitFor();
    await page.getByRole("link", { name: "f0", exact: true }).click();
    await page.getByRole("link", { name: "1 Mar 2026, 19:00:00" }).waitFor();
    await page.getByText("Times are in America/New York").waitFor();
  });

  await t.test("a device that sends only its battery is the longest silent", async () => {
    await page.goto(`${angd.url}#model=pump&sort=silence`);
    await page.getByRole("link", { name: "All 302" }).waitFor();
    await starts(page, ["pump-99"]);
  });

  await t.test("names are sorted and found as people write them", async () => {
    await page.getByRole("link", { name: "Name" }).click();
    await starts(page, ["Cafe\u0301", "Küche", "pump-0", "pump-1", "pump-2", "pump-3"]);
    for (const [typed, name] of [
      ["pump-217 ", "pump-217"],
      ["kuche", "Küche"],
      ["café", "Cafe\u0301"],
    ]) {
      await page.getByRole("searchbox", { name: "Search instances" }).fill(typed);
      await starts(page, [name]);
    }
  });

  await t.test("back and reload lead to the same place in a long list", async () => {
    await page.setViewportSize(PHONE);
    await page.goto(`${angd.url}#model=pump&page=2`);
    const link = page.getByRole("link", { name: "pump-80", exact: true });
    await link.scrollIntoViewIfNeeded();
    const top = async () => Number((await link.boundingBox())?.y);
    const before = await top();
    assert.ok((await page.evaluate(() => scrollY)) > 1000);
    await link.click();
    await page.getByRole("heading", { name: "pump-80" }).waitFor();
    assert.equal(await page.evaluate(() => scrollY), 0);
    await page.goBack();
    assert.ok(Math.abs((await top()) - before) < 2);
    assert.ok(await link.evaluate((element) => element === document.activeElement));
    await page.reload();
    assert.ok(Math.abs((await top()) - before) < 2);
  });

  await t.test("a wrong part of the address is left at its default", async () => {
    await page.goto(`${angd.url}#model=pump&key=pump-1&span=year&from=x&to=1e99`);
    await page.locator("[aria-current]", { hasText: "Latest" }).or(page.getByText("The chart starts with")).waitFor();
    await page.goto(`${angd.url}#model=pump&sort=name&state=odd&page=1e99`);
    await page.locator("[aria-current]", { hasText: "Name" }).waitFor();
    await starts(page, ["Cafe\u0301"]);
    assert.equal(await page.locator("#alerts").innerText(), "");
  });
});

test("a fleet that has gone stale shows no forecast and no green", async (t) => {
  const curve = 'target = "v"\ntime = "t"\nhorizon = "20s"\nstep = "1s"\ncurve = true\nunit = "kW"\nstale = "4s"';
  const angd = await run(t, `[model.house]\ntopic = "house/+"\n${curve}\n`);
  const page = await open(t, `${angd.url}#model=house&key=h0`);
  const start = Math.floor(Date.now() / 1000) - 299;
  await publish(
    t,
    angd.port,
    many(900, (n) => [`house/h${n % 3}`, { t: start + Math.floor(n / 3), v: 2 + Math.sin(Math.floor(n / 3) / 5) }]),
  );
  await page.locator("header").getByText("Stale").waitFor();
  await page.getByText("none while it is stale").waitFor();
  assert.equal(
    await page
      .locator("path.ahead")
      .or(page.getByText(/Forecast for|Rest of today|Tomorrow/))
      .count(),
    0,
  );
  await photograph(page, "stale-instance");
  await page.goto(angd.url);
  await page.locator("header").getByText("All 3 stale").waitFor();
  await page.locator(".verdict.muted").getByText("Before they went stale").waitFor();
  assert.deepEqual(await page.locator("tbody td:first-of-type").allTextContents(), ["–", "–", "–"]);
  assert.equal(await page.locator(".good, .predicting").count(), 0);
  await photograph(page, "all-stale");
});
