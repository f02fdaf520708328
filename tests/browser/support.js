// The real binary, a real browser, and a publisher.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { TestContext } from "node:test" */
/** @import { BrowserContextOptions, Page } from "playwright-core" */

const DEADLINE_MS = 60_000;
export const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 390, height: 740 };
const NARROWEST = { width: 360, height: 740 };
/** 2026-03-02T00:00:00Z in seconds, which is 01:00 in the browser. */
export const START = 1_772_409_600;

/** @type {(count: number, message: (n: number) => [string, unknown]) => [string, unknown][]} */
export const many = (count, message) => Array.from({ length: count }, (_, n) => message(n));
export const noise = (/** @type {number} */ n) => Math.sin(n * n);

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/**
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} probe
 */
export async function until(what, probe) {
  for (const end = Date.now() + DEADLINE_MS; Date.now() < end; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`timed out waiting for ${what}`);
}

/**
 * Starts angd, and waits for the addresses that it prints.
 * @param {TestContext} test
 * @param {string[]} args
 */
export async function start(test, ...args) {
  const child = spawn(process.env.ANGD ?? "angd", args);
  const ended = once(child, "exit");
  // The demo has a folder to remove; a daemon need not save its state.
  const stop = () => (child.kill("SIGCONT"), child.kill(args[0] === "demo" ? "SIGTERM" : "SIGKILL"), ended);
  test.after(stop);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  /** @param {RegExp} pattern */
  const said = (pattern) =>
    until(`angd to say ${pattern}`, () => (assert.equal(child.exitCode, null, output), pattern.exec(output)));
  const [url] = await said(/http:\/\/127\.0\.0\.1:\d+\//);
  const [, port] = await said(/(?:mqtt:\/\/|listens on )127\.0\.0\.1:(\d+)\s?\D/);
  return { child, url, port: Number(port), stop, said };
}

/**
 * `angd run` with the embedded broker, on free ports.
 * @param {TestContext} test
 * @param {string} settings
 */
export async function run(test, settings) {
  const folder = mkdtempSync(join(tmpdir(), "angd-page-"));
  const file = join(folder, "angd.toml");
  const places = 'state_dir = "state"\nbroker.listen = "127.0.0.1:0"\nhttp.listen = "127.0.0.1:0"\n';
  const configure = (/** @type {string} */ text) => writeFileSync(file, `${places}timezone = "Europe/Berlin"\n${text}`);
  configure(settings);
  const angd = await start(test, "run", "--config", file);
  test.after(() => rmSync(folder, { recursive: true }));
  return { ...angd, configure, file };
}

/**
 * Publishes by MQTT 3.1.1 at QoS 0. The connection stays open until the test ends.
 * @param {TestContext} test
 * @param {number} port
 * @param {[string, unknown][]} messages topics, with payloads to send as JSON
 */
export async function publish(test, port, messages) {
  /** @type {(length: number) => number[]} */
  const varint = (length) => (length < 128 ? [length] : [(length % 128) + 128, ...varint(length >> 7)]);
  /** @type {(type: number, name: string, rest: Buffer) => Buffer} */
  const packet = (type, name, rest) => {
    const text = Buffer.from(name);
    const head = [type, ...varint(2 + text.length + rest.length), text.length >> 8, text.length % 256];
    return Buffer.concat([Buffer.from(head), text, rest]);
  };
  const socket = connect(port, "127.0.0.1");
  // The broker is stopped first, and may reset the connection.
  socket.on("error", () => {});
  test.after(() => void socket.destroy());
  socket.write(packet(0x10, "MQTT", Buffer.from([4, 2, 2, 0, 0, 0])));
  await once(socket, "data");
  socket.write(
    Buffer.concat(messages.map(([topic, value]) => packet(0x30, topic, Buffer.from(JSON.stringify(value))))),
  );
}

/**
 * Opens a page. The test fails on a script error, a breach of the page's policy or an outside request.
 * @param {TestContext} test
 * @param {string} url
 * @param {BrowserContextOptions} options
 */
export async function open(test, url, options = {}) {
  const page = await browser.newPage({ viewport: DESKTOP, locale: "en-GB", timezoneId: "Europe/Berlin", ...options });
  page.setDefaultTimeout(DEADLINE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) faults.push(message.text());
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/**
 * A proxy that serves angd under a path.
 * @param {TestContext} test
 * @param {string} target
 */
export async function proxied(test, target) {
  const PATH = "/api/ingress/abc/";
  /** @type {string[]} */
  const strays = [];
  const proxy = createServer((asked, response) => {
    const { url = "", method, headers } = asked;
    if (!url.startsWith(PATH)) return void (strays.push(url), response.writeHead(404).end());
    const passed = request(target + url.slice(PATH.length), { method, headers, agent: false }, (answer) =>
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    asked.pipe(passed.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  test.after(() => proxy.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());
  return { base: `http://127.0.0.1:${port}${PATH}`, strays };
}

/**
 * The words that the page breaks over two lines.
 * @param {Page} page
 * @param {string} selector where to look
 */
export function brokenWords(page, selector) {
  return page.locator(selector).evaluateAll((elements) =>
    elements.flatMap((element) => {
      const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      const broken = [];
      for (let node = walker.nextNode(); node; node = walker.nextNode()) {
        for (const { 0: word, index } of String(node.nodeValue).matchAll(/[^ /-]+/g)) {
          const range = new Range();
          range.setStart(node, index);
          range.setEnd(node, index + word.length);
          if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
        }
      }
      return broken;
    }),
  );
}

/**
 * Saves the view at both widths, in light and dark, and checks that nothing sticks out.
 * @param {Page} page
 * @param {string} name
 */
export async function photograph(page, name) {
  const backgrounds = new Set();
  await page.setViewportSize(NARROWEST);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), NARROWEST.width, name);
  for (const [size, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    await page.setViewportSize(viewport);
    await page.evaluate(() => scrollTo(0, 0));
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `target/browser/screenshots/${name}-${size}-${colorScheme}.png`, fullPage: true });
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, name);
    assert.deepEqual(await brokenWords(page, ".tiles :is(dt, .number, .note), thead, td:not(.text)"), [], name);
  }
  assert.equal(backgrounds.size, 2);
}

/**
 * Waits until the open instance has taken so many readings.
 * @param {Page} page
 * @param {number} count
 */
export function taken(page, count) {
  const tile = page.locator(".tiles .card", { hasText: /^Readings/ });
  return tile.getByText(count.toLocaleString("en-GB"), { exact: true }).waitFor();
}

/**
 * Presses Tab until the focus is on the element with this text or label.
 * @param {Page} page
 * @param {string} name
 */
export async function tabTo(page, name) {
  const focused = () => document.activeElement?.getAttribute("aria-label") ?? document.activeElement?.textContent;
  for (let presses = 0; (await page.evaluate(focused)) !== name; presses++) {
    assert.ok(presses < 100, `Tab never reaches ${name}`);
    await page.keyboard.press("Tab");
  }
}
