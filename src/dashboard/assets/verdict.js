// A drain in a word and a line.

import { h } from "./dom.js";
import { age, count, duration } from "./format.js";

/** Routine waits that lead nowhere for this long are no longer routine. */
const PATIENCE = 120_000;

/** @param {Drain} drain */
export function isStalled(drain) {
  const waits = drain.blockers.some((blocker) => blocker.code !== "awaiting_release");
  return drain.state === "running" && waits && Date.now() - Date.parse(drain.progressed_at) > PATIENCE;
}

/** @param {Drain} drain @returns {{ tone: Tone, word: string, line: Child, needsAttention?: boolean }} */
export function verdict(drain) {
  const took = duration(Date.parse(drain.ended_at ?? "") - Date.parse(drain.requested_at));
  const worry = drain.blockers.find((blocker) => !blocker.routine);
  if (drain.state === "done") return { tone: "good", word: "Done", line: `in ${took}` };
  if (drain.state === "failed") return { tone: "bad", word: "Failed", line: `after ${took}` };
  if (drain.state === "cancelled") return { tone: "idle", word: "Cancelled", line: `after ${took}` };
  if (drain.wish === "cancel") return { tone: "idle", word: "Cancelling", line: "and cleaning up" };
  if (drain.state === "paused") return { tone: "warn", word: "Paused", line: "and evicting nothing" };
  if (drain.wish === "pause") return { tone: "warn", word: "Pausing", line: "once its calls have settled" };
  if (worry?.hopeless) {
    return {
      tone: "bad",
      word: "Stuck",
      line: ["for ", age(worry.since), ", and waiting will not help"],
      needsAttention: true,
    };
  }
  if (worry) return { tone: "warn", word: "Blocked", line: ["for ", age(worry.since)], needsAttention: true };
  if (isStalled(drain))
    return { tone: "warn", word: "No progress", line: ["for ", age(drain.progressed_at)], needsAttention: true };
  if (drain.state === "queued") return { tone: "idle", word: "Queued", line: "and about to start" };
  if (drain.blockers.length && drain.blockers.every((blocker) => blocker.code === "awaiting_release")) {
    return { tone: "busy", word: "Waiting", line: "for a drained node to be released" };
  }
  return { tone: "busy", word: "Running", line: "normally" };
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
