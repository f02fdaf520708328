// What `[control] page` allows, under a path behind a proxy.

import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { START, many, open, photograph, proxied, publish, run, tabTo, taken, until } from "./support.js";

const COLD =
  '# The freezers\n[model.cold] # downstairs\ntopic = "cold/+"\n# in °C\nwatch = ["v"]\ntime = "t"\nstale = "1d"\n';

test("acting from the page", async (t) => {
  const angd = await run(t, `http.proxy = "127.0.0.1"\ncontrol.page = true\n${COLD}# The end\n`);
  const level = (/** @type {number} */ n) => (n < 600 ? -19 : -5) + Math.sin(n);
  for (const name of ["a", "b"]) {
    await publish(
      t,
      angd.port,
      many(601, (n) => [`cold/${name}`, { t: START + 60 * n, v: level(n) }]),
    );
  }
  const { base, strays } = await proxied(t, angd.url);
  const page = await open(t, base);
  page.on("dialog", (dialog) => dialog.accept());
  const press = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }).press("Enter");
  const saved = async (/** @type {string} */ button) => {
    const [download] = await Promise.all([page.waitForEvent("download"), press(button)]);
    return readFileSync(await download.path(), "utf8");
  };
  const config = () => readFileSync(angd.file, "utf8");
  const before = config();

  await t.test("another site in the same browser can change nothing", async (t) => {
    const site = createServer((_, answer) => answer.end("<p>Another site"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    t.after(() => site.close().closeAllConnections());
    const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
    const other = await (page.context().browser() ?? assert.fail()).newPage();
    t.after(() => other.close());
    await other.goto(`http://localhost:${port}/`);
    await page.getByText("2 alarms are up").waitFor();
    const outcomes = await other.evaluate(async (address) => {
      const [body, headers] = ['{"do": "reset"}', { "Content-Type": "application/json" }];
      const tries = [
        fetch(address, { method: "POST", body, headers }),
        fetch(address, { method: "POST", body, headers, mode: "no-cors" }),
      ];
      return (await Promise.allSettled(tries)).map(({ status }) => status);
    }, `${base}api/command?model=cold&key=a`);
    assert.equal(outcomes[0], "rejected");
    assert.equal((await fetch(`${base}api/instance?model=cold&key=a`)).status, 200);
  });

  await t.test("an alarm is acknowledged in the list, by keyboard, and the log says by whom", async () => {
    await page.getByLabel("Your name").fill("Ann");
    await page.getByLabel("Note").fill("door");
    await tabTo(page, "cold a");
    await tabTo(page, "Acknowledge");
    await page.keyboard.press("Enter");
    await page.locator(".events").getByText("acknowledged by Ann").waitFor();
    await angd.said(/by "Ann" on the page, from 127.0.0.1: acknowledged the alarm of instance "a"/);
    await page.keyboard.press("Tab");
    assert.equal(await page.evaluate(() => document.activeElement?.textContent), "cold a");
    await photograph(page, "answer-list");
  });

  await t.test("it is snoozed, and taken as normal", async () => {
    await page.keyboard.press("Enter");
    await taken(page, 601);
    await page.getByLabel("Snooze for").selectOption("4 hours");
    await press("Snooze");
    await page.getByText(/Snoozed until .*\d CES?T/).waitFor();
    await photograph(page, "answer");
    await page.goBack();
    await page.getByText(/, snoozed until/).waitFor();
    await page.goForward();
    await page.getByText(/Snoozed until .*\d CES?T/).waitFor();
    await press("End the snooze");
    await page.getByText(/Snoozed until/).waitFor({ state: "detached" });
    await press("This is normal");
    await page.getByText("alarm 1, accepted").waitFor();
  });

  await t.test("an instance is exported, frozen, resumed, renamed and reset", async () => {
    assert.match(await saved("Export the alarms"), /,ack,1,.*,Ann,door,\n.*,shelve,/);
    assert.equal((await saved("Export the history")).trim().split("\n").length, 602);
    await press("Freeze");
    await page.getByText("Not learning: it is frozen").waitFor();
    await press("Resume");
    await page.getByText("Not learning").waitFor({ state: "detached" });
    await page.getByLabel("The device's new name").fill("cellar 1");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "cellar 1" }).waitFor();
    await taken(page, 601);
    await press("Reset");
    await page.getByRole("link", { name: "All 1" }).waitFor();
    await angd.said(/by "Ann" on the page, from 127.0.0.1: reset instance "cellar 1"/);
  });

  const table = page.getByLabel("The model's table");
  const valid = () => page.getByText("The config is valid").waitFor();
  const report = () =>
    publish(
      t,
      angd.port,
      many(2, (n) => [`z/<b id=made>${n}`, { temperature: 21.5, password: 7 }]),
    );

  await t.test("a model is added for a sensor that is heard", async () => {
    await page.goto(base);
    await page.getByRole("link", { name: "Add a model" }).click();
    const all = page.getByRole("radio", { name: "temperature on z/+" });
    await until("the sensor", async () => (await report(), all.isVisible()));
    assert.equal(await page.getByText("password").or(page.locator("#made")).count(), 0);
    await all.press("Space");
    await table.fill(`${await table.inputValue()}retain = true\n`);
    await page.getByRole("radio", { name: "Forecast today and tomorrow" }).press("Space");
    assert.match(await table.inputValue(), /retain = true\nhorizon = "48h"/);
    await page
      .locator(".report")
      .getByText(/"temperature" on z\/\+/)
      .waitFor();
    assert.equal(config(), before);
    await photograph(page, "add");
    await press("Save");
    await page.getByRole("heading", { name: "temperature", exact: true }).waitFor();
    await report();
    await page.getByRole("link", { name: "All 2" }).waitFor();
    await page.locator("tbody a").first().click();
    assert.match(await saved("Export the predictions"), /^time,/);
    assert.ok(config().startsWith(before) && config().endsWith('horizon = "48h"\ncurve = true\n'), config());
    await angd.said(/by "Ann" on the page, from 127.0.0.1: added model "temperature"/);
  });

  await t.test("an edit is checked, keeps the comments, and is refused if the file has changed", async () => {
    await page.goto(base);
    await page.getByRole("link", { name: "Edit cold" }).click();
    await valid();
    const own = await table.inputValue();
    assert.equal(own, COLD.replace("# The freezers\n", ""));
    await table.fill(`${own}alarm = "fewer"\n`);
    await page.getByText('Line 7: unknown setting "alarm"; did you mean "alarms"?').waitFor();
    assert.ok(await page.getByRole("button", { name: "Save" }).isDisabled());
    await photograph(page, "edit");
    await table.fill(`${own}alarms = "fewer"\n`);
    await valid();
    appendFileSync(angd.file, "# By hand\n");
    const byHand = config();
    await press("Save");
    await page.getByText("The config file has changed").waitFor();
    assert.equal(config(), byHand);
    await press("Read the file again");
    await valid();
    await press("Save");
    await page.getByRole("link", { name: "b", exact: true }).waitFor();
    assert.equal(config(), byHand.replace(COLD, `${COLD}alarms = "fewer"\n`));
  });

  await t.test("a model is removed", async () => {
    await page.getByRole("link", { name: "Edit" }).click();
    await press("Remove the model");
    await page.getByRole("heading", { name: "Models" }).waitFor();
    assert.deepEqual(await page.locator(".cards h2").allTextContents(), ["temperature"]);
    assert.match(config(), /# The freezers\n# The end\n/);
    assert.deepEqual(strays, []);
  });
});
