// The page of a cluster's node.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { many, open, photograph, publish, run, start, until } from "./support.js";

test("any node shows all instances, and which node holds each", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "angd-cluster-"));
  const nats = spawn("nats-server", ["--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir", folder]);
  let log = "";
  nats.stderr.on("data", (text) => (log += text));
  t.after(async () => {
    nats.kill("SIGKILL");
    await once(nats, "exit");
    rmSync(folder, { recursive: true });
  });
  const [, address] = await until("NATS", () => /client connections on (\S+)/.exec(log));
  const broker = await run(t, 'mqtt.prefix = "broker"');
  const config = join(folder, "angd.toml");
  const settings = [
    `mqtt.url = "mqtt://127.0.0.1:${broker.port}"`,
    `cluster = { url = "nats://${address}", replicas = 1 }`,
    'http.listen = "127.0.0.1:0"\nstate_dir = "state"',
    'model.room = { topic = "room/+", horizon = 1 }',
  ];
  writeFileSync(config, settings.join("\n"));
  const [first] = [await start(t, "run", "--config", config), await start(t, "run", "--config", config)];

  const page = await open(t, first.url);
  const nodes = page.locator('[data-key="Cluster"] tbody tr');
  await until("two even nodes", async () => (await nodes.getByText("32", { exact: true }).count()) === 2);
  assert.equal(await nodes.getByText("Holds the MQTT session").count(), 1);
  await until("all instances", async () => {
    await publish(
      t,
      broker.port,
      many(20, (n) => [`room/${n}`, 20]),
    );
    return page.getByRole("link", { name: "All 20 instances" }).isVisible();
  });
  await photograph(page, "cluster");
  await page.getByRole("link", { name: "0", exact: true }).click();
  await page.getByText(/It is on the node \S+:\d+/).waitFor();
});
