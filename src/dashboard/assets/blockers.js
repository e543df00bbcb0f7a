// One card for each group of blockers. The server groups them by cause.

import { h, symbol } from "./dom.js";
import { age, count, someOf, title } from "./format.js";

/** @type {Record<string, string>} */
const HEADLINES = {
  budget_never_allows: "A budget can never allow the eviction",
  budget_unhealthy_pods: "A budget protects pods that are not ready",
  budget_exhausted: "A budget is used up",
  delay_annotation: "An annotation asks the drain to wait",
  keep_serving: "A workload must keep serving",
  terminating: "Pods are shutting down",
};

/** The cause in a few words, because its message may be long. @param {BlockerGroup} group */
export function headline({ code, routine }) {
  if (code === "replacement_pending") return routine ? "A replacement is starting" : "A replacement cannot start";
  return HEADLINES[code] ?? title(code);
}

/** @param {BlockerGroup} group @param {boolean} showsAge */
function card(group, showsAge) {
  const tone = group.hopeless ? "bad" : group.routine ? "idle" : "warn";
  const facts = [
    group.node_count > 0 && `on ${someOf(group.nodes, group.node_count)}`,
    group.pod_count > 0 && `holds ${count(group.pod_count, "pod")}`,
    showsAge && ["for ", age(group.since)],
  ];
  const extent = facts.filter(Boolean).map((fact, place) => [place > 0 && " · ", fact]);
  return h(
    "li",
    { class: `card blocker ${tone}` },
    h("div", { class: "gist" }, h("h3", {}, symbol(tone), headline(group)), h("p", { class: "quiet" }, extent)),
    h("p", {}, group.message),
    h("p", { class: "remedy" }, h("strong", {}, "What frees it: "), group.remedy),
  );
}

/** @param {BlockerGroup[]} groups @param {boolean} [showsAge] False in a plan, where blockers have no age. */
export function blockerCards(groups, showsAge = true) {
  return h(
    "ul",
    { class: "cards" },
    groups.map((group) => card(group, showsAge)),
  );
}
