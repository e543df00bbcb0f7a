// Shows a drain's health and progress. The server decides both.

import { h } from "./dom.js";
import { age, count, duration, title } from "./format.js";

/** @param {Drain} drain */
function took({ requested_at, ended_at }) {
  return duration(Date.parse(ended_at ?? "") - Date.parse(requested_at));
}

/** @param {Drain} drain @returns {Child} */
function forHowLong({ health }) {
  return health.since && ["for ", age(health.since)];
}

/** The colour of each health code, and the words that follow its name. @type {Record<string, [Tone, (drain: Drain) => Child]>} */
const LOOKS = {
  queued: ["idle", () => "and about to start"],
  on_course: ["busy", () => "and running normally"],
  awaiting_release: ["busy", () => "of a drained node"],
  no_progress: ["warn", forHowLong],
  blocked: ["warn", forHowLong],
  stuck: ["bad", (drain) => [forHowLong(drain), ", and waiting will not help"]],
  pausing: ["warn", () => "until its calls to the cluster have ended"],
  paused: ["warn", () => "and evicting nothing"],
  cancelling: ["idle", () => "and cleaning up"],
  done: ["good", (drain) => `in ${took(drain)}`],
  failed: ["bad", (drain) => `after ${took(drain)}`],
  cancelled: ["idle", (drain) => `after ${took(drain)}`],
};

/** A code of a later release is shown by its name and age. @param {Drain} drain @returns {{ tone: Tone, word: string, line: Child }} */
export function verdict(drain) {
  const { code, needs_attention } = drain.health;
  const [tone, line] = LOOKS[code] ?? [needs_attention ? "warn" : "idle", forHowLong];
  return { tone, word: title(code), line: line(drain) };
}

/** @param {Drain} drain */
export function progress({ progress: { nodes, pods } }) {
  const drained = nodes.done + nodes.released + nodes.gone;
  const toMove = pods.total - pods.left;
  const text = [
    `${drained} of ${count(nodes.total, "node")}`,
    toMove > 0 && `, ${pods.gone} of ${count(toMove, "pod")}`,
  ];
  return h(
    "div",
    { class: "progress" },
    h("progress", { max: nodes.total, value: drained, "aria-label": "Nodes drained" }),
    h("span", {}, text),
  );
}
