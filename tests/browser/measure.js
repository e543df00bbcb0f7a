// Times the page of a drain: `node measure.js DRAIN_ID NODE_COUNT`, with EBBTIDE_URL and EBBTIDE_TOKEN set.

import { signIn, url, withPage } from "./browser.js";

const LOADS = 9;
const [id, nodeCount] = process.argv.slice(2);

/** Runs in the page. Gives the time from the start of its load until each selector's match has been painted. */
function timePaints(selectors) {
  const frame = () => new Promise(requestAnimationFrame);
  const painted = async (selector) => {
    while (!document.querySelector(selector)) await frame();
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return Math.round(performance.now());
  };
  window.paints = Promise.all(selectors.map(painted));
}

await withPage(async (page) => {
  const parts = { verdict: ".verdict h1", "all nodes": `.timeline li:nth-child(${nodeCount})` };
  await signIn(page);
  await page.addInitScript(timePaints, Object.values(parts));
  await page.goto(`${url}/#/drains/${id}`);
  const loads = [];
  while (loads.length < LOADS) {
    await page.reload();
    loads.push(await page.evaluate(() => window.paints));
  }
  for (const [at, part] of Object.keys(parts).entries()) {
    const times = loads.map((load) => load[at]).sort((a, b) => a - b);
    console.log(`${part}: median ${times[(LOADS - 1) / 2]} ms, from ${times[0]} to ${times.at(-1)} ms`);
  }
});
