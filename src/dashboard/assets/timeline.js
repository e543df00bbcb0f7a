// A bar for each node, coloured by phase. Rows are reused, because a drain may have thousands of nodes.

import { fill, h, redraw, symbol } from "./dom.js";
import { duration, words } from "./format.js";

const PHASES = ["queued", "cordoning", "delay_wait", "evicting_non_critical", "evicting_critical", "finishing"];
/** @type {Record<string, Tone>} */
const ENDINGS = { done: "good", released: "good", gone: "good", failed: "bad", cancelled: "idle" };

/** The word and the colour for a node whose blockers are not all routine. @param {DrainNode} node @returns {{ word: string, tone: Tone } | undefined} */
function trouble({ blockers }) {
  if (blockers.some((blocker) => blocker.hopeless)) return { word: "stuck", tone: "bad" };
  return blockers.some((blocker) => !blocker.routine) ? { word: "blocked", tone: "warn" } : undefined;
}

/** Blocked and failed nodes come first. @param {DrainNode} node */
function urgency(node) {
  if (trouble(node) || node.phase === "failed") return 0;
  return node.phase in ENDINGS ? 2 : node.phase === "queued" ? 3 : 1;
}

/** @param {DrainNode} node @param {number} start */
function row(node, start) {
  const spans = node.timeline.flatMap(({ phase, since }, at) => {
    if (phase in ENDINGS) return [];
    const from = Date.parse(since) - start;
    const until = node.timeline[at + 1]?.since;
    const length = until && Date.parse(until) - start - from;
    const span = h("span", {
      class: `phase ${phase}`,
      title: words(phase) + (until ? `: ${duration(Number(length))}` : ""),
    });
    // Positions are shares of `--length`, which the list sets. So no row is redrawn just because time passes.
    span.style.left = `calc(${from} * 100% / var(--length))`;
    span.style.width = until ? `calc(${length} * 100% / var(--length))` : `calc(100% - ${from} * 100% / var(--length))`;
    return [span];
  });
  const tone = trouble(node)?.tone ?? ENDINGS[node.phase] ?? (node.phase === "queued" ? "idle" : "busy");
  const { gone, total, left } = node.pods;
  return [
    h("span", { class: "name", title: node.name }, node.name),
    h("span", { class: "bar", "aria-hidden": "true" }, spans),
    h(
      "span",
      { class: `state ${tone}`, title: words(node.phase) },
      symbol(tone),
      trouble(node)?.word ?? words(node.phase),
    ),
    h("span", { class: "quiet tally" }, total > left && `${gone}/${total - left} pods`),
  ];
}

export function timeline() {
  const list = h("ol", { class: "timeline", tabindex: 0, "aria-label": "Nodes" });
  const end = h("span", {});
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
        redraw(element, [node.timeline, node.pods, trouble(node)], () => row(node, Date.parse(drain.requested_at)));
        return element;
      });
      const names = sorted.map((node) => node.name).join();
      if (names !== order) fill(list, elements);
      order = names;
    },
  };
}
