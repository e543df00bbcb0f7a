import { Problem } from "./api.js";
import { failure, fill } from "./dom.js";
import { age } from "./format.js";

const banner = /** @type {HTMLElement} */ (document.getElementById("connection"));

/**
 * Runs `refresh` repeatedly until the user leaves the view. While it fails, a banner says so.
 * @param {AbortSignal} signal
 * @param {Element} place Where a permanent error is shown.
 * @param {() => Promise<void>} refresh
 */
export async function keepFresh(signal, place, refresh) {
  let freshAt = new Date().toISOString();
  while (!signal.aborted) {
    const began = performance.now();
    try {
      await refresh();
      freshAt = new Date().toISOString();
      banner.hidden = true;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Problem && error.status === 401) return void dispatchEvent(new Event("hashchange"));
      if (error instanceof Problem && [403, 404].includes(error.status)) return fill(place, failure(error));
      const cause = error instanceof Problem ? error.message : "the server does not answer";
      fill(banner, `Disconnected: ${cause}. What you see is `, age(freshAt), " old. Trying again…");
      banner.hidden = false;
    }
    // Poll less often when the server is slow or the tab is hidden.
    const pause = Math.max(document.hidden ? 5000 : 1000, Math.min(4 * (performance.now() - began), 3000));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Shows only the result of the newest call of `load`. @template T @param {() => Promise<T>} load @param {(result: T) => void} show */
export function latest(load, show) {
  let turn = 0;
  return async () => {
    const mine = ++turn;
    const result = await load();
    if (mine === turn) show(result);
  };
}
