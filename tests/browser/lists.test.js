import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { START, many, noise, open, photograph, publish, run, taken, until } from "./support.js";

/** @import { Page } from "playwright-core" */

const PUMPS = '[model.pump]\ntopic = "pump/+"\ntarget = "y"\ninputs = ["x"]\nfleet = false\nstale = "30d"\n';

/** @type {(page: Page, names: string[]) => Promise<unknown>} */
const lists = (page, names) =>
  until(`the list ${names}`, async () => String(await page.locator("tbody a").allTextContents()) === String(names));

/** @type {(url: string, ...args: string[]) => Promise<string>} */
const status = async (url, ...args) =>
  (await promisify(execFile)(process.env.ANGD ?? "angd", ["status", "--url", url, ...args])).stdout;

test("devices are shown and found as they are spelt", async (t) => {
  const names = ["50% humidity", "A/C unit", "Pump #1"];
  const angd = await run(t, '[model.site]\ntopic = "site"\ninstance = "device"\ntarget = "v"\nhorizon = 1\n');
  await publish(
    t,
    angd.port,
    many(3, (n) => ["site", { device: names[n], v: 1 }]),
  );
  const page = await open(t, `${angd.url}#model=site`);
  await lists(page, names);
  for (const name of names) {
    await page.getByRole("searchbox").fill(name);
    await lists(page, [name]);
    const lines = (await status(angd.url, "--search", name)).split("\n");
    assert.deepEqual(
      names.filter((one) => lines.some((line) => line.startsWith(`  ${one}: `))),
      [name],
    );
  }
  await page.getByRole("link", { name: "Pump #1" }).click();
  await page.getByRole("heading", { name: "Pump #1" }).waitFor();
  assert.equal(await page.title(), "Pump #1 · site · angd");
  await page.goto(`${angd.url}#model=site&key=A/C unit`);
  await page.getByRole("heading", { name: "A/C unit" }).waitFor();
});

test("a model with a misspelt field is marked, with all the fields that its topics have", async (t) => {
  const angd = await run(
    t,
    `[model.room]\ntopic = "z/+"\ntarget = "temprature"\nhorizon = 1
    [model.site]\ntopic = "z/+"\ninstance = "devcie"\ntarget = "temperature"\nhorizon = 1
    [model.sound]\ntopic = "z/+"\ntarget = "temperature"\nhorizon = 1\n`,
  );
  await publish(t, angd.port, [
    ["z/hall", { device: "a", temperature: 20, humidity: 50 }],
    ["z/lamp", { device: "b", brightness: 3 }],
  ]);
  const page = await open(t, angd.url);
  const card = (/** @type {string} */ name) => page.locator(`.troubled[data-key=${name}]`);
  const has = "They have brightness, device, humidity, temperature.";
  const problem = `No message on z/+ has had the field "temprature" (did you mean "temperature"?). ${has}`;
  await card("room").getByText(problem).waitFor();
  await card("site").getByText(`the field "devcie" (did you mean "device"?). ${has}`).waitFor();
  await card("site").getByText("Waiting for devcie on z/+").waitFor();
  await page.getByText("Needs attention").waitFor();
  assert.equal(await card("sound").count(), 0);
  assert.ok((await status(angd.url)).includes(`  PROBLEM: ${problem}`));
  await photograph(page, "misspelt");
});

test("one good instance does not speak for three poor ones, and only it says what matters most", async (t) => {
  const angd = await run(t, `${PUMPS}time = "t"\n`);
  const reading = (/** @type {number} */ n) => ({ t: START + n, x: noise(n), y: n % 4 === 3 ? 100 * noise(n) : 5 });
  await publish(
    t,
    angd.port,
    many(1200, (n) => [`pump/p${n % 4}`, reading(n)]),
  );
  const page = await open(t, `${angd.url}#model=pump&key=p3`);
  await taken(page, 300);
  await page.getByRole("heading", { name: "What matters most" }).waitFor();

  await page.getByRole("link", { name: "angd" }).click();
  await page.locator(".verdict.poor").getByText("Overall: 3 of 4 instances are no better than the baseline").waitFor();
  await photograph(page, "no-better");
  await page.getByRole("link", { name: "3 no better" }).click();
  await lists(page, ["p0", "p1", "p2"]);
  assert.deepEqual((await status(angd.url, "--no-better")).match(/(?<=^ {2})p\d/gm), ["p0", "p1", "p2"]);
  await page.getByRole("link", { name: "p0" }).click();
  await page.getByRole("heading", { name: "Error over time" }).waitFor();
  assert.equal(await page.getByText("What matters most").count(), 0);
});

test("a text model has a verdict, and its row says for how long it has been stale", async (t) => {
  const angd = await run(t, '[model.log]\ntopic = "log/+"\ntext = "line"\nthemes = 3\nstale = "1s"\n');
  const lines = ["pump motor started", "inlet valve opened", "door sensor tripped"];
  await publish(
    t,
    angd.port,
    many(400, (n) => ["log/a", { line: lines[n % 3] }]),
  );
  const page = await open(t, `${angd.url}#model=log&key=a`);
  await taken(page, 400);
  await page.getByText(/\d+% less error than the baseline, which takes the commonest word/).waitFor();
  await page.getByText("Stale: nothing new from line on log/+").waitFor();
  assert.match(await page.locator(".tiles .card").first().innerText(), /Wrong guesses\s+[\d.]+%\s+the baseline's is/);
  await photograph(page, "text");
  await page.goto(`${angd.url}#model=log&state=stale`);
  await page
    .locator("tbody")
    .getByText(/^Last heard \d+ (s|min) ago$/)
    .waitFor();
  await photograph(page, "stale");
});

test("a list keeps its counts, its page, its scroll and its focus while devices come and go", async (t) => {
  const angd = await run(t, PUMPS);
  const names = Array.from({ length: 51 }, (_, n) => `p${String(n).padStart(2, "0")}`);
  const add = (/** @type {string[]} */ ...added) =>
    publish(
      t,
      angd.port,
      added.map((name) => [`pump/${name}`, { x: 1, y: 1 }]),
    );
  const train = (/** @type {string} */ name) =>
    publish(
      t,
      angd.port,
      many(200, (n) => [`pump/${name}`, { x: n % 7, y: 2 * (n % 7) }]),
    );
  await add(...names);
  const page = await open(t, `${angd.url}#model=pump&state=warming_up`);
  const link = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true });
  const focused = () => page.evaluate(() => document.activeElement?.id || document.activeElement?.textContent);

  await t.test("a page that is gone gives way to the last", async () => {
    await link("Next").click();
    await lists(page, ["p50"]);
    assert.equal(await focused(), "list");
    await train("p50");
    await lists(page, names.slice(0, 50));
    assert.ok(await page.locator(".pager").isHidden());
    assert.doesNotMatch(page.url(), /page=/);
  });

  await t.test("a row keeps the focus and its place on the screen as others come before it", async () => {
    await link("p30").focus();
    const top = async () => Number((await link("p30").boundingBox())?.y);
    const before = await top();
    await add("a1", "a2");
    await lists(page, ["a1", "a2", ...names.slice(0, 48)]);
    assert.equal(await focused(), "p30");
    assert.ok(Math.abs((await top()) - before) < 2);
  });

  await t.test("a row that leaves hands the focus to no other", async () => {
    await train("p30");
    await link("p30").waitFor({ state: "detached" });
    assert.equal(await focused(), "list");
    await link("p31").focus();
    await add("a3");
    await link("a3").waitFor();
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "p31" }).waitFor();
  });

  await t.test("the counts are those of the search", async () => {
    await page.goBack();
    await page.getByRole("searchbox").fill("p3");
    await link("All 10").waitFor();
    await link("9 warming up").waitFor();
    await link("1 predicting").click();
    await lists(page, ["p30"]);
    await photograph(page, "search");
  });
});

test("a link to an unknown device says so, until the device comes", async (t) => {
  const angd = await run(t, PUMPS);
  const page = await open(t, `${angd.url}#model=pump&key=late`);
  await page.getByRole("heading", { name: "No such device" }).waitFor();
  assert.doesNotMatch(await page.locator("body").innerText(), /Not live/);
  await photograph(page, "unknown");
  await publish(t, angd.port, [["pump/late", { x: 1, y: 1 }]]);
  await page.getByRole("heading", { name: "late" }).waitFor();
});
