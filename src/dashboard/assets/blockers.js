import { h, symbol } from "./dom.js";
import { age, count, someOf, words } from "./format.js";

/** One card for each cause, however many nodes it holds. @param {Blocker[]} blockers @returns {Blocker[][]} */
function byCause(blockers) {
  /** @type {Map<string, Blocker[]>} */
  const groups = new Map();
  for (const blocker of blockers) {
    const { budget, workload, annotations, reason } = blocker.cause;
    const subject = budget ?? workload;
    const key = JSON.stringify([blocker.code, subject?.namespace, subject?.name, annotations, reason]);
    groups.set(key, [...(groups.get(key) ?? []), blocker]);
  }
  return [...groups.values()];
}

/** @param {Blocker[]} group @param {boolean} isLive */
function card(group, isLive) {
  const [first] = group;
  const tone = first.hopeless ? "bad" : first.routine ? "idle" : "warn";
  const nodes = group.flatMap((blocker) => blocker.node ?? []);
  const pods = group.reduce((sum, blocker) => sum + blocker.pod_count, 0);
  const facts = [words(first.code), nodes.length && `on ${someOf(nodes)}`, pods && `holds ${count(pods, "pod")}`];
  return h(
    "li",
    { class: `card blocker ${tone}` },
    h("p", { class: "message" }, symbol(tone), first.message),
    h("p", { class: "remedy" }, h("strong", {}, "What frees it: "), first.remedy),
    h("p", { class: "quiet" }, facts.filter(Boolean).join(" · "), isLive && [" · for ", age(first.since)]),
  );
}

/** @param {Blocker[]} blockers @param {boolean} [isLive] False in a plan, where they have no age. */
export function blockerCards(blockers, isLive = true) {
  return h("ul", { class: "cards" }, byCause(blockers).map((group) => card(group, isLive)));
}
