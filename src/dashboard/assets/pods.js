import { call } from "./api.js";
import { badge, field, h, quiet, redraw, select, table, values } from "./dom.js";
import { qualified, words } from "./format.js";
import { latest } from "./live.js";

const SHOWN = 15;
/** @type {Record<string, Tone>} */
const STATES = {
  pending: "idle",
  replacing: "busy",
  terminating: "busy",
  gone: "good",
  left: "idle",
  unconfirmed: "warn",
};

/** @param {Page<DrainPod>} page @param {boolean} isFiltered */
function results({ items, next }, isFiltered) {
  if (!items.length)
    return quiet(isFiltered ? "No pod matches." : "No pods yet. A node's pods appear when its turn comes.");
  const rows = items.map((pod) => [
    qualified(pod),
    pod.node,
    badge(STATES[pod.state] ?? "idle", pod.state),
    `${pod.action}: ${words(pod.reason)}`,
  ]);
  return [
    table(["Pod", "Node", "State", "Rule"], rows),
    next && quiet(`These are the first ${SHOWN}. Search, or choose a state, to find the others.`),
  ];
}

/** @param {string} id */
export function pods(id) {
  const place = h("div", {}, quiet("Loading pods…"));
  const refresh = latest(
    () =>
      /** @type {Promise<Page<DrainPod>>} */ (call(`drains/${id}/pods`, { query: { ...values(form), limit: SHOWN } })),
    (page) => redraw(place, [page, values(form)], () => results(page, Object.keys(values(form)).length > 0)),
  );
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    // A failure shows at the next refresh of the whole page.
    {
      class: "filters",
      role: "search",
      oninput: () => refresh().catch(() => {}),
      onsubmit: (event) => event.preventDefault(),
    },
    field("Namespace or name", h("input", { name: "search", type: "search" })),
    field("State", select("state", Object.keys(STATES), "any")),
  );
  return { element: h("div", {}, form, place), refresh };
}
