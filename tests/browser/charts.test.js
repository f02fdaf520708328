import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, START, many, noise, open, photograph, publish, run, taken } from "./support.js";

/** @import { Page } from "playwright-core" */

const plotOf = (/** @type {Page} */ page) => page.getByRole("slider", { name: "Observed and predicted" });
const readout = (/** @type {Page} */ page) => page.locator("figcaption").first().innerText();
const forecast = (/** @type {string} */ horizon) =>
  `[model.m]\ntopic = "m"\ntarget = "v"\ntime = "t"\nstale = "1d"\nhorizon = ${horizon}\n`;

test("an unusual reading within a step has its own time and value", async (t) => {
  const angd = await run(t, `${forecast('"30m"')}unit = "°C"\n`);
  /** @type {Record<number, number>} */
  const wild = { 1003: 85, 2511: -40 };
  const level = (/** @type {number} */ n) => 20 + Math.sin(n / 300) + 0.05 * noise(n);
  await publish(
    t,
    angd.port,
    many(3600, (n) => ["m", { t: START + 10 * n, v: wild[n] ?? level(n) }]),
  );
  const page = await open(t, `${angd.url}#model=m&key=`, { viewport: PHONE, hasTouch: true });
  await taken(page, 3600);
  const plot = plotOf(page);
  const [first, second] = [/^2 Mar 2026, 03:47:10\D*85.°C/, /^2 Mar 2026, 07:58:30\D*-40.°C/];
  const isOnScreen = async () => {
    const box = (await page.locator("figcaption").first().boundingBox()) ?? assert.fail();
    return box.y > -1 && box.y + box.height <= PHONE.height;
  };

  await t.test("in a list under the chart, whose line is said to be of means", async () => {
    const listed = await page.locator(".unusual li").allInnerTexts();
    assert.ok(listed.length === 2 && second.test(listed[0]) && first.test(listed[1]), String(listed));
    await page
      .locator(".legend")
      .getByText(/^Observed \(mean of \d+ min\)$/)
      .waitFor();
  });

  await t.test("by a tap near its ring, with the read-out on the screen", async () => {
    await plot.evaluate((element) => element.scrollIntoView({ block: "end" }));
    const ring = (await plot.locator("circle.anomaly").first().boundingBox()) ?? assert.fail();
    await page.touchscreen.tap(ring.x + ring.width / 2 + 14, ring.y + ring.height / 2 - 10);
    await page.locator("figcaption").getByText(first).waitFor();
    assert.ok(await isOnScreen());
    await page.screenshot({ path: "target/browser/screenshots/tapped-phone-light.png" });
  });

  await t.test("by one key", async () => {
    await plot.evaluate((element) => element.scrollIntoView({ block: "start" }));
    await plot.press("End");
    for (const [key, expected] of /** @type {const} */ ([
      ["p", second],
      ["p", first],
      ["n", second],
      ["n", first],
    ])) {
      await page.keyboard.press(key);
      assert.match(await readout(page), expected);
    }
    assert.ok(await isOnScreen());
    await photograph(page, "unusual");
  });
});

test("large values that move a little can be told apart", async (t) => {
  const angd = await run(t, forecast("1"));
  await publish(
    t,
    angd.port,
    many(200, (n) => ["m", { t: START + 60 * n, v: 123_456_720 + (n % 4) }]),
  );
  const page = await open(t, `${angd.url}#model=m&key=`);
  await taken(page, 200);
  const plot = plotOf(page);
  const heights = (await plot.locator("path.observed").getAttribute("d"))?.match(/(?<= )[\d.]+/g);
  assert.equal(new Set(heights).size, 4);
  const labels = await plot.locator("text.value").allTextContents();
  assert.ok(
    new Set(labels).size === labels.length && labels.every((label) => /^123,456,7/.test(label)),
    String(labels),
  );
  await plot.press("End");
  assert.match(await readout(page), /Observed 123,456,723 /);
  await plot.press("ArrowLeft");
  assert.match(await readout(page), /Observed 123,456,722 /);
  await photograph(page, "large");
});

test("long class names can be told apart", async (t) => {
  const stage = "compressor running at full load in the second stage of the";
  const classes = ["compressor running", "compressor stopped", `${stage} north line`, `${stage} south line`];
  const settings = `topic = "m"\ntarget = "y"\ntime = "t"\ninputs = ["x"]\nclasses = ${JSON.stringify(classes)}`;
  const angd = await run(t, `[model.m]\n${settings}\n`);
  const phase = (/** @type {number} */ n) => (n >> 4) % 4;
  await publish(
    t,
    angd.port,
    many(300, (n) => ["m", { t: START + 60 * n, x: phase(n), y: classes[phase(n)] }]),
  );
  const page = await open(t, `${angd.url}#model=m&key=`, { viewport: PHONE });
  await taken(page, 300);
  const labels = plotOf(page).locator("text.value");
  assert.deepEqual(await labels.allTextContents(), [
    ...classes.slice(0, 2),
    "compressor r… of the north line",
    "compressor r… of the south line",
  ]);
  const edges = await labels.evaluateAll((all) => all.map((label) => label.getBoundingClientRect().toJSON()));
  assert.ok(edges.every(({ left, right }) => left >= 0 && right <= PHONE.width));
  await photograph(page, "classes");
});

test("the chart shows the last day, week and month", async (t) => {
  const angd = await run(t, forecast('"1h"'));
  const COUNT = 35 * 96 + 1;
  const level = (/** @type {number} */ n) => 20 + 3 * Math.sin((Math.PI * n) / 48) + n / 1000 + 0.1 * noise(n);
  await publish(
    t,
    angd.port,
    many(COUNT, (n) => ["m", { t: START - 35 * 86400 + 900 * n, v: level(n) }]),
  );
  const page = await open(t, `${angd.url}#model=m&key=`);
  await taken(page, COUNT);
  for (const [span, start] of Object.entries({ Day: "1 Mar", Week: "23 Feb", Month: "31 Jan" })) {
    await page.getByRole("link", { name: span }).click();
    await page.getByText(`The ${span.toLowerCase()} up to 2 Mar 2026`).waitFor();
    await plotOf(page).press("Home");
    assert.match(await readout(page), new RegExp(`^${start} 2026.+Observed`));
    await photograph(page, span.toLowerCase());
  }
  await page.reload();
  await page.locator("[aria-current]", { hasText: "Month" }).waitFor();
});
