// What a user does and sees. tests/e2e/dashboard.rs builds each scene, and runs `node visits.js VISIT ARGUMENTS`.

import assert from "node:assert/strict";
import {
  LAPTOP,
  PHONE,
  adminToken,
  assertNoSidewaysScroll,
  button,
  cue,
  openDrain,
  plan,
  sees,
  signIn,
  tabTo,
  url,
  verdictIs,
  withPage,
} from "./browser.js";

async function commandByKeyboard(page, verb, reason) {
  await tabTo(page, button(page, verb));
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type(reason);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Tries again, because a refresh may replace the element while it is being measured. */
async function placeOf(target) {
  await target.waitFor();
  return (await target.boundingBox()) ?? placeOf(target);
}

const visits = {
  async signInAndOut(page) {
    await page.goto(url);
    await page.getByLabel("API token").fill("not-the-right-token");
    await page.keyboard.press("Enter");
    await sees(page.getByRole("alert"), /token/);
    await page.getByLabel("API token").fill(` ${adminToken} `);
    await page.keyboard.press("Enter");
    await sees(page, "No drains yet");
    await page.reload();
    await button(page, "Sign out").click();
    await page.reload();
    await page.getByLabel("API token").waitFor();

    await signIn(page);
    assert(!page.url().includes(adminToken), "the token stays in the address");
    assert.deepEqual(await page.context().cookies(), []);
  },

  async filterTheList(page, blocked, done) {
    const rows = page.locator("tbody tr");
    await signIn(page);
    await sees(rows.nth(0), "Blocked");
    await sees(rows.nth(0), "held by the annotation");
    await sees(rows.nth(1), done);

    await page.getByLabel("State").selectOption("done");
    await page.getByRole("link", { name: blocked }).waitFor({ state: "detached" });
    await sees(rows, done);
    await page.getByRole("searchbox", { name: "Node" }).fill(blocked);
    await page.keyboard.press("Enter");
    await sees(page, "No drain matches");
    await page.getByLabel("State").selectOption("");
    await sees(rows, blocked);
    assert.equal(await rows.count(), 1);
  },

  async watchToTheEnd(page, node) {
    await signIn(page);
    await openDrain(page, node);
    await verdictIs(page, "Blocked");
    cue("watching");
    await verdictIs(page, "Done");
    await sees(page, "1 of 1 node, 2 of 2 pods");
    await sees(page.getByRole("list", { name: "Nodes" }), "done");
    await sees(page.getByRole("region", { name: "History" }), "eviction requested");

    const pods = page.getByRole("region", { name: "Pods" });
    await pods.getByLabel("Namespace or name").fill("db-1");
    await pods.getByText("db-0").waitFor({ state: "detached" });
    await sees(pods, "db-1");
  },

  async planStartAndRelease(page, node) {
    await signIn(page);
    await plan(page, { Nodes: "no-such-node" });
    await sees(page.getByRole("alert"), "no-such-node");
    await plan(page, { Nodes: ` node/${node}, `, Reason: "new kernel" });
    await sees(page, "Would finish");
    await sees(page, "db-0");
    await button(page, "Start this drain").click();
    await button(page, "Go back").click();
    await button(page, "Start this drain").click();
    await button(page, "Start drain").click();
    await verdictIs(page, "Done");
    await commandByKeyboard(page, "Release nodes", "patched");
    await sees(page.getByRole("list", { name: "Nodes" }), "released");
  },

  async setAnyField(page, node) {
    await signIn(page);
    await plan(page, { Nodes: node });
    await sees(page, "Would finish");
    assert.equal(await page.getByLabel("Timeout for each node").getAttribute("placeholder"), "30m");
    assert.equal(await page.getByLabel("Nodes at once").getAttribute("placeholder"), "10; 1 if rolling");
    await page.getByText("Pod policy", { exact: true }).click();
    await page.getByLabel("local volume").selectOption("wait");
    await page.getByText("More settings").click();
    await page.getByLabel("max failures").fill("2");
    await page.getByLabel("reserve capacity").selectOption("false");
    const sent = page.waitForRequest("**/v1/plans?*");
    await button(page, "Show the plan").click();
    const expected = { nodes: [node], max_failures: 2, reserve_capacity: false, pods: { local_volume: "wait" } };
    assert.deepEqual((await sent).postDataJSON(), expected);
    await sees(page, "Would finish");
  },

  async readALaterRelease(page, node) {
    await page.route(/\/v1\/drains\/[\da-f-]+\?/, async (route) => {
      const drain = await (await route.fetch()).json();
      drain.health = { ...drain.health, code: "outside_window" };
      drain.actions.push("hurry_up");
      drain.blocker_groups[0].code = "window_closed";
      await route.fulfill({ json: drain });
    });
    await signIn(page);
    await openDrain(page, node);
    await verdictIs(page, "Outside window for");
    await sees(page.locator(".blocker"), "Window closed");
    await sees(page, "you can also: change, hurry up");
    await button(page, "Pause").waitFor();
    await page.unrouteAll({ behavior: "ignoreErrors" });
  },

  async startWhatWasPlanned(page, selector) {
    await signIn(page);
    await plan(page, { "or a selector": selector });
    await button(page, "Start this drain").click();
    await sees(page.getByRole("dialog"), "Drain 1 node?");
    cue("confirming");
    const planned = () =>
      page.request.post(`${url}/v1/plans`, { data: { selector }, headers: { Authorization: `Bearer ${adminToken}` } });
    while ((await (await planned()).json()).nodes.length === 1) await page.waitForTimeout(100);
    await button(page, "Start drain").click();
    await verdictIs(page, "Done");
  },

  async steerByKeyboard(page, node) {
    await signIn(page);
    await tabTo(page, page.getByRole("link", { name: node }));
    await page.keyboard.press("Enter");
    await tabTo(page, button(page, "Cancel drain"));
    await page.keyboard.press("Enter");
    await sees(page.getByRole("dialog"), "cannot be undone");
    await page.keyboard.press("Escape");

    await commandByKeyboard(page, "Pause", "lunch");
    await verdictIs(page, "Paused");
    await commandByKeyboard(page, "Resume", "back");
    await verdictIs(page, "Blocked");
    await commandByKeyboard(page, "Cancel drain", "wrong pool");
    await verdictIs(page, "Cancelled");
  },

  async lookAsViewer(page, node, spare, token) {
    await signIn(page, token);
    await openDrain(page, node);
    assert.equal(await page.getByRole("region", { name: "Verdict" }).getByRole("button").count(), 0);
    await plan(page, { Nodes: spare });
    await sees(page, "A viewer cannot start it");
    assert.equal(await button(page, "Start this drain").count(), 0);
  },

  async readMarkup(page, node, markup) {
    const staysText = async (scope) => {
      await sees(scope, markup);
      assert.equal(await page.locator("main :is(img, script)").count(), 0);
    };
    await signIn(page);
    await staysText(page.getByRole("table"));
    await openDrain(page, node);
    await staysText(page.getByRole("region", { name: "Verdict" }).locator(".target"));
    await staysText(page.getByRole("list", { name: "Labels" }));
    await commandByKeyboard(page, "Pause", markup);
    await staysText(page.getByRole("region", { name: "History" }).getByRole("row", { name: /pause/ }));
    await plan(page, { "or a selector": markup });
    await page.getByRole("alert").waitFor();
    assert.equal(await page.locator("main :is(img, script)").count(), 0);
    const policy = (await page.request.get(url)).headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'; script-src 'self';/);
  },

  async loseTheServer(page, node) {
    await signIn(page);
    await openDrain(page, node);
    cue("watching");
    await sees(page.getByRole("alert"), "Disconnected");
    await verdictIs(page, "Blocked");
    cue("disconnected");
    await page.getByText("Disconnected").waitFor({ state: "hidden" });
  },

  async useAPhone(page, node, spare) {
    await page.setViewportSize(PHONE);
    await signIn(page);
    await sees(page, node);
    await assertNoSidewaysScroll(page);
    await openDrain(page, node);
    await sees(page, "drain requested");
    await assertNoSidewaysScroll(page);
    await plan(page, { Nodes: spare });
    await sees(page, "Would finish");
    await assertNoSidewaysScroll(page);
  },

  async readTheFirstScreen(page, node, verdict, ...phrases) {
    await signIn(page);
    await openDrain(page, node);
    await verdictIs(page, verdict);
    for (const screen of [LAPTOP, PHONE]) {
      await page.setViewportSize(screen);
      for (const phrase of phrases) {
        const { y, height } = await placeOf(page.locator(".blocker").getByText(phrase).first());
        assert(y >= 0 && y + height <= screen.height, `“${phrase}” ends at ${y + height} px of ${screen.height}`);
      }
    }
  },
};

const [name, ...given] = process.argv.slice(2);
await withPage((page) => visits[name](page, ...given));
