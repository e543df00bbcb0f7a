import { Problem } from "./api.js";
import { failure, fill } from "./dom.js";
import { age } from "./format.js";

const banner = /** @type {HTMLElement} */ (document.getElementById("connection"));

/**
 * Runs `refresh` now and then again and again, until the view is left. While that fails, the page says so.
 * @param {AbortSignal} signal
 * @param {Element} place Where an error that will not pass is shown.
 * @param {() => Promise<void>} refresh
 */
export async function keepFresh(signal, place, refresh) {
  let freshAt = new Date().toISOString();
  while (!signal.aborted) {
    const began = performance.now();
    try {
      await refresh();
      [freshAt, banner.hidden] = [new Date().toISOString(), true];
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Problem && error.status === 401) return void dispatchEvent(new Event("hashchange"));
      if (error instanceof Problem && [403, 404].includes(error.status)) return fill(place, failure(error));
      const cause = error instanceof Problem ? error.message : "the server does not answer";
      fill(banner, `Disconnected: ${cause}. What you see is `, age(freshAt), " old. Trying again…");
      banner.hidden = false;
    }
    // A large drain, or a tab in the background, is asked about less often.
    const pause = Math.max(document.hidden ? 5000 : 1000, Math.min(4 * (performance.now() - began), 3000));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Drops the result of a load that a later one has overtaken. @template T @param {() => Promise<T>} load @param {(result: T) => void} show */
export function latest(load, show) {
  let turn = 0;
  return async () => {
    const mine = ++turn;
    const result = await load();
    if (mine === turn) show(result);
  };
}
