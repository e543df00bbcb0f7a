import { h, symbol } from "./dom.js";
import { age, count, someOf, words } from "./format.js";

/** @type {Record<string, string>} */
const GISTS = {
  budget_never_allows: "A budget can never allow the eviction",
  budget_unhealthy_pods: "A budget protects pods that are not ready",
  budget_exhausted: "A budget is used up",
  delay_annotation: "An annotation asks the drain to wait",
  keep_serving: "A workload must keep serving",
  terminating: "Pods are shutting down",
};

/** The cause in a few words, since a message may quote the scheduler at length. @param {Blocker} blocker */
export function gist({ code, routine }) {
  if (code === "replacement_pending") return routine ? "A replacement is starting" : "A replacement cannot start";
  return GISTS[code] ?? code[0].toUpperCase() + words(code).slice(1);
}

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
  const nodes = [...new Set(group.flatMap((blocker) => blocker.node ?? []))];
  const pods = group.reduce((sum, blocker) => sum + blocker.pod_count, 0);
  const facts = [nodes.length && `on ${someOf(nodes)}`, pods && `holds ${count(pods, "pod")}`];
  const extent = [
    facts.filter(Boolean).join(" · "),
    isLive && [facts.some(Boolean) && " · ", "for ", age(first.since)],
  ];
  return h(
    "li",
    { class: `card blocker ${tone}` },
    h("div", { class: "gist" }, h("h3", {}, symbol(tone), gist(first)), h("p", { class: "quiet" }, extent)),
    h("p", {}, first.message),
    h("p", { class: "remedy" }, h("strong", {}, "What frees it: "), first.remedy),
  );
}

/** @param {Blocker[]} blockers @param {boolean} [isLive] False in a plan, where they have no age. */
export function blockerCards(blockers, isLive = true) {
  return h(
    "ul",
    { class: "cards" },
    byCause(blockers).map((group) => card(group, isLive)),
  );
}
