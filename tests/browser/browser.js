// Headless Chromium on the server that EBBTIDE_URL names, and the steps that the visits share.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
/** Only ends a run that hangs. No test measures speed with it. */
const TIMEOUT = 60_000;

export const { EBBTIDE_URL: url, EBBTIDE_TOKEN: adminToken } = process.env;
export const LAPTOP = { width: 1280, height: 720 };
export const PHONE = { width: 360, height: 740 };

function findChromium() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const candidates = NAMES.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const found = process.env.CHROMIUM || candidates.find(existsSync);
  assert(found, "Chromium is missing: put `chromium` on PATH, or set CHROMIUM to its program");
  return found;
}

/** Runs `visit`, and fails if the page throws, breaks its security policy, or opens a script's dialog. */
export async function withPage(visit) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({ viewport: LAPTOP });
  const faults = [];
  page.setDefaultTimeout(TIMEOUT);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => reportError(new Error(event.violatedDirective))),
  );
  try {
    await visit(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}

export async function signIn(page, token = adminToken) {
  await page.goto(`${url}/#token=${token}`);
  await page.getByRole("heading", { name: "Drains" }).waitFor();
}

/** Expects the list to be shown. Signing in here would redraw the list, perhaps in the middle of the click. */
export async function openDrain(page, node) {
  await page.getByRole("link", { name: node }).click();
  await page.getByRole("list", { name: "Nodes" }).getByText(node).waitFor();
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const verdictIs = (page, word) => page.getByRole("heading", { level: 1, name: word }).waitFor();

export async function plan(page, fields) {
  await page.getByRole("link", { name: "Plan a drain" }).click();
  // The previous page stays until the server has answered, and its labels could match too.
  await page.getByRole("heading", { level: 1, name: "Plan a drain" }).waitFor();
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await button(page, "Show the plan").click();
}

export async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 30; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`the Tab key does not reach ${target}`);
}

export async function assertNoSidewaysScroll(page) {
  const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert(excess <= 0, `${page.url()} is ${excess} px too wide`);
}

/** Tells the test to change the scene. */
export const cue = (text) => console.log(`cue: ${text}`);
