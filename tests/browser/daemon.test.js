import assert from "node:assert/strict";
import { test } from "node:test";
import { START, many, noise, open, photograph, publish, run, until } from "./support.js";

const FLEET = '[model.pump]\ntopic = "pump/+"\ntarget = "y"\ninputs = ["x"]\nwindow = 64\n';

test("10,000 instances are paged, searched and filtered", async (t) => {
  const angd = await run(t, `${FLEET}fleet = false\n`);
  await publish(t, angd.port, [
    ...many(10_000, (n) => [`pump/p${String(n).padStart(4, "0")}`, { x: 1, y: 1 }]),
    ...many(200, (n) => ["pump/p7777", { x: n % 7, y: 2 * (n % 7) }]),
  ]);
  const page = await open(t, angd.url);
  const keys = () => page.locator("tbody a").allTextContents();
  /** @type {(first: string, count: number) => Promise<unknown>} */
  const shows = (first, count) =>
    until(`${count} from ${first}`, async () => keys().then((all) => all[0] === first && all.length === count));

  await page.getByRole("link", { name: "All 10,000 instances" }).click();
  await shows("p0000", 50);
  assert.ok((await page.locator("*").count()) < 1000);
  await page.getByRole("link", { name: "Next" }).click();
  await shows("p0050", 50);
  await page.getByText("Page 2 of 200").waitFor();
  await page.getByRole("searchbox").pressSequentially("P999", { delay: 300 });
  await shows("p9990", 10);
  await photograph(page, "fleet");
  await page.goBack();
  await shows("p0000", 50);
  assert.equal(await page.getByRole("searchbox").inputValue(), "");
  await page.getByRole("link", { name: "1 predicting" }).click();
  await shows("p7777", 1);
});

test("markup in topics, payloads and settings stays text", async (t) => {
  const markup = `<img src=x id=made><b>"&key=a?%20'`;
  const quoted = JSON.stringify(markup);
  const angd = await run(
    t,
    `[model.door]\ntopic = "door/+"\ntarget = "y"\ninputs = [${quoted}]\nclasses = [${quoted}, "shut"]\n`,
  );
  const topic = `door/${markup}${"long".repeat(30)}`;
  await publish(t, angd.port, [
    ...many(300, (n) => [topic, { [markup]: n % 10, y: n % 10 > 6 ? markup : "shut" }]),
    [topic, { [markup]: 1, y: "<i id=made>ajar" }],
  ]);
  const page = await open(t, angd.url);
  await page.getByText("1 dropped").waitFor();
  assert.equal(await page.locator("#made").count(), 0);
  await photograph(page, "markup-models");
  await page.getByRole("link", { name: "<img src=x id=made>" }).click();
  await page.locator(".dropped").getByText("<i id=made>ajar").waitFor();
  assert.equal(await page.locator(".bars").getByText(markup).count(), 2);
  assert.equal(await page.locator("#made").count(), 0);
  await photograph(page, "markup");
});

test("a chart breaks at a silence, and a wild reading does not flatten it", async (t) => {
  const angd = await run(t, '[model.tank]\ntopic = "tank"\ntarget = "v"\ntime = "t"\nhorizon = 1\n');
  const start = Math.floor(Date.now() / 1000) - 60 * 240;
  const readings = many(240, (n) => ["tank", { t: start + 60 * n, v: n === 230 ? 1e30 : 1013 + Math.sin(n / 5) }]);
  await publish(t, angd.port, readings.toSpliced(160, 30));
  const page = await open(t, `${angd.url}#model=tank&key=`);
  await page.locator(".figure").getByText("210", { exact: true }).waitFor();
  const plot = page.getByRole("slider", { name: "Observed and predicted" });
  assert.equal((await plot.locator("path.observed").getAttribute("d"))?.match(/M/g)?.length, 2);
  for (const label of await plot.locator("text.value").allTextContents()) assert.match(label, /^1,0[012]\d/);
  await photograph(page, "gap");
});

test("a fleet is sorted by what needs a look, and a soft sensor tells its dead time", async (t) => {
  const slow = '[model.slow]\ntopic = "slow"\ntarget = "y"\ntime = "t"\ninputs = ["x"]\n';
  const angd = await run(t, FLEET + slow);

  const start = Math.floor(Date.now() / 1000) - 60 * 2000;
  await publish(t, angd.port, [
    ...many(600, (n) => [
      `pump/p${n % 6}`,
      { x: noise(n), y: 2 * noise(n) + 0.1 * noise(n + 0.5) + Number(n % 6 === 4) },
    ]),
    ...many(2000, (n) => ["slow", { t: start + 60 * n, x: noise(n), y: n % 40 === 39 ? noise(n - 9) : undefined }]),
  ]);
  const page = await open(t, `${angd.url}#model=pump`);
  await page.getByRole("link", { name: "Least like the fleet" }).click();
  await until("the odd one to be first", async () =>
    /^p4[^]+× usual/.test(await page.locator("tbody tr").first().innerText()),
  );
  await photograph(page, "sorted");
  await page.getByRole("link", { name: "Longest silent" }).click();
  await page.getByRole("columnheader", { name: "Last heard" }).waitFor();
  await page.goto(`${angd.url}#model=slow&key=`);
  await page.getByText("It follows x after a dead time of 9m, with a lag of 0s, as found.").waitFor();
  await photograph(page, "dynamics");
});

test("a curve shows its totals and its crossing", async (t) => {
  const settings = 'horizon = "48h"\ncurve = true\nunit = "kW"\ntimezone = "UTC"\nthreshold = { above = 3 }';
  const angd = await run(t, `[model.house]\ntopic = "house"\ntarget = "v"\ntime = "t"\n${settings}\n`);
  const start = 3600 * (Math.floor(Date.now() / 3_600_000) - 299);
  const power = (/** @type {number} */ n) => 2 + 2 * Math.sin((Math.PI * n) / 12) + 0.1 * Math.sin(n * n);
  await publish(
    t,
    angd.port,
    many(300, (n) => ["house", { t: start + 3600 * n, v: power(n) }]),
  );
  const page = await open(t, `${angd.url}#model=house&key=`);
  await page.locator(".figure").getByText("300", { exact: true }).waitFor();
  const tile = (/** @type {string} */ name) => page.locator(".tiles .card", { hasText: name }).innerText();
  assert.match(await tile("Tomorrow"), /4[78](\.\d+)?\skWh\s+likely .+ to /);
  assert.match(await tile("Rest of today"), /kWh/);
  assert.match(await tile("Chance of going above 3"), /100%\s+around /);
  await photograph(page, "curve");
});

test("an alarm leads the page while it is up, and is marked on the chart", async (t) => {
  const angd = await run(t, '[model.cold]\ntopic = "cold/+"\nwatch = ["v"]\nunit = "°C"\ntime = "t"\nstale = "1d"\n');

  const level = (/** @type {number} */ n) => (n >= 600 && n < 630 ? -5 : -19);
  const readings = many(690, (n) => ["cold/<b id=made>", { t: START + 60 * n, v: level(n) + Math.sin(n) }]);
  /** @type {(from: number, to: number) => Promise<unknown>} */
  const send = (from, to) => publish(t, angd.port, readings.slice(from, to));
  await send(0, 630);
  const page = await open(t, angd.url);
  const up = page.locator(".alarmed");
  await up.getByText("1 alarm is up").waitFor();
  assert.match(await up.innerText(), /v was -4\.96 °C at .+\. It is usually -20 to -18 °C/);
  await photograph(page, "alarm-up");
  await up.getByRole("link").click();
  await page.getByText("still up").waitFor();
  assert.equal(await page.locator("rect.alarm").count(), 1);
  await photograph(page, "alarm");
  await send(630, 690);
  await page.getByText("still up").waitFor({ state: "detached" });
  assert.equal(await page.locator(".events li").count(), 1);
  assert.equal(await page.locator("#made").count(), 0);
});

test("a text model lists its unusual lines, without their rare words or their markup", async (t) => {
  const angd = await run(t, '[model.log]\ntopic = "log"\ntext = "line"\n');
  const odd = "kernel panic <b id=made>";
  await publish(
    t,
    angd.port,
    many(300, (n) => ["log", { line: n === 290 ? odd : ["pump started", "pump stopped", "valve opened"][n % 3] }]),
  );
  const page = await open(t, `${angd.url}#model=log&key=`);
  const lines = page.locator(".card", { hasText: "Unusual lines" }).locator("code");
  await lines.first().waitFor();
  assert.deepEqual(await lines.allTextContents(), ["… … … … …"]);
  assert.equal(await page.locator("#made").count(), 0);
});

test("the page takes the right token after a wrong one, and tells of a refused reload and a missing model", async (t) => {
  const angd = await run(t, `http.token = "sesame"\n${FLEET}`);
  const page = await open(t, angd.url);
  await page.getByLabel("Token").fill("wrong €");
  await page.keyboard.press("Enter");
  await page.getByText("That is not the token.").waitFor();
  await photograph(page, "token");
  await page.keyboard.type("sesame");
  await page.keyboard.press("Enter");
  await page.getByText("Waiting for y on pump/+").waitFor();

  angd.configure(FLEET.replace("window", "windw"));
  angd.child.kill("SIGHUP");
  await page
    .getByRole("alert")
    .getByText(/reload was refused.*windw/)
    .waitFor();
  await page.goto(`${angd.url}#model=gone`);
  await page.getByRole("alert").getByText('There is no model "gone"').waitFor();
});
