// A bar for each node, coloured by phase. Rows are kept and moved, since a drain may have thousands.

import { fill, h, redraw, symbol } from "./dom.js";
import { duration, words } from "./format.js";

const PHASES = ["queued", "cordoning", "delay_wait", "evicting_non_critical", "evicting_critical", "finishing"];
/** @type {Record<string, Tone>} */
const ENDINGS = { done: "good", released: "good", gone: "good", failed: "bad", cancelled: "idle" };

/** @param {DrainNode} node */
function isHeld(node) {
  return node.blockers.some((blocker) => !blocker.routine);
}

/** What needs a look comes first. @param {DrainNode} node */
function urgency(node) {
  if (isHeld(node) || node.phase === "failed") return 0;
  return node.phase in ENDINGS ? 2 : node.phase === "queued" ? 3 : 1;
}

/** @param {DrainNode} node @param {number} start */
function row(node, start) {
  const spans = node.timeline.flatMap(({ phase, since }, at) => {
    if (phase in ENDINGS) return [];
    const [from, until] = [Date.parse(since) - start, node.timeline[at + 1]?.since];
    const length = until && Date.parse(until) - start - from;
    const span = h("span", {
      class: `phase ${phase}`,
      title: words(phase) + (until ? `: ${duration(Number(length))}` : ""),
    });
    // As shares of a length that the list sets, so that the passing of time redraws no row.
    span.style.left = `calc(${from} * 100% / var(--length))`;
    span.style.width = until ? `calc(${length} * 100% / var(--length))` : `calc(100% - ${from} * 100% / var(--length))`;
    return [span];
  });
  const tone = isHeld(node) ? "warn" : (ENDINGS[node.phase] ?? (node.phase === "queued" ? "idle" : "busy"));
  const { gone, total, left } = node.pods;
  return [
    h("span", { class: "name", title: node.name }, node.name),
    h("span", { class: "bar", "aria-hidden": "true" }, spans),
    h(
      "span",
      { class: `state ${tone}`, title: words(node.phase) },
      symbol(tone),
      isHeld(node) ? "blocked" : words(node.phase),
    ),
    h("span", { class: "quiet tally" }, total > left && `${gone}/${total - left} pods`),
  ];
}

export function timeline() {
  const [list, end] = [h("ol", { class: "timeline", tabindex: 0, "aria-label": "Nodes" }), h("span", {})];
  const legend = PHASES.map((phase) => h("li", {}, h("span", { class: `phase ${phase}` }), words(phase)));
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  let order = "";
  return {
    element: h("div", {}, h("div", { class: "axis quiet" }, h("ul", { class: "legend" }, legend), end), list),

    /** @param {Drain} drain */
    stretch(drain) {
      const length = Math.max(
        1,
        (drain.ended_at ? Date.parse(drain.ended_at) : Date.now()) - Date.parse(drain.requested_at),
      );
      list.style.setProperty("--length", String(length));
      end.textContent = `Full width: ${duration(length)}`;
    },

    /** @param {Drain} drain @param {DrainNode[]} nodes */
    show(drain, nodes) {
      const sorted = nodes.toSorted((a, b) => urgency(a) - urgency(b));
      const elements = sorted.map((node) => {
        const element = rows.get(node.name) ?? h("li", {});
        rows.set(node.name, element);
        redraw(element, [node.timeline, node.pods, isHeld(node)], () => row(node, Date.parse(drain.requested_at)));
        return element;
      });
      const names = sorted.map((node) => node.name).join();
      if (names !== order) fill(list, elements);
      order = names;
    },
  };
}
