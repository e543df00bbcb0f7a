// Plans a drain, shows the plan, and starts exactly what was planned.

import { confirmThen } from "./actions.js";
import { call } from "./api.js";
import { blockerCards } from "./blockers.js";
import { badge, failure, field, fill, h, quiet, section, select, symbol, table, values } from "./dom.js";
import { count, qualified, someOf, words } from "./format.js";

const POD_CLASSES = ["unreplicated", "local_storage", "local_volume", "protected", "job", "custom_controller", "tolerating"];
const PODS_SHOWN = 200;

/** @param {HTMLFormElement} form */
function requestOf(form) {
  const { nodes, ...fields } = values(form);
  const entries = Object.entries(fields);
  const pods = entries.filter(([name]) => POD_CLASSES.includes(name));
  const names = nodes?.split(/[\s,;]+/).filter(Boolean).map((name) => name.replace(/^nodes?\//, ""));
  return { ...Object.fromEntries(entries.filter(([name]) => !POD_CLASSES.includes(name))), nodes: names, pods: Object.fromEntries(pods) };
}

/** @param {Plan} plan @returns {[Tone, string]} */
function verdictOf({ accepted, can_finish, downtime, capacity, rounds }) {
  if (!accepted) return ["bad", "Would be refused: some pods need a decision"];
  if (!can_finish) return ["bad", "Would never finish"];
  if (downtime.length) return ["warn", `Would finish, with downtime for ${count(downtime.length, "workload")}`];
  if (!capacity.fits) return ["warn", "Would finish only if nodes are added"];
  return ["good", `Would finish in ${count(rounds, "round")}, with no downtime`];
}

/** @param {Plan} plan @param {Child} button */
function report(plan, button) {
  const [tone, line] = verdictOf(plan);
  const { refused, blockers, downtime, budgets, capacity, pods } = plan;
  const fit = capacity.fits ? `The pods fit on the ${count(capacity.remaining_nodes, "remaining node")}, by estimate.` : `No room, by estimate, for ${someOf(capacity.homeless.map(qualified))}.`;
  const budgetRow = (/** @type {Plan["budgets"][number]} */ budget) => [
    qualified(budget),
    budget.pods,
    budget.allowed,
    budget.at_once ? badge("good", "all at once") : budget.can_go ? badge("busy", "in turns") : badge("bad", "never"),
    budget.blocking_pod?.name,
  ];
  const podRow = (/** @type {Plan["pods"][number]} */ pod) => [qualified(pod), pod.node, words(pod.method ?? pod.action), pod.round, pod.message];
  const about = h("div", {}, h("h2", { class: `headline ${tone}` }, symbol(tone), line), h("p", { class: "target" }, `${count(plan.nodes.length, "node")}: ${someOf(plan.nodes)}`), quiet(fit));
  return [
    h("section", { class: "verdict", "aria-label": "Plan" }, about, h("div", { class: "buttons" }, button)),
    refused.length > 0 && section("Pods that need a decision", table(["Pod", "Why", "Choose under “Pod policy”"], refused.map((pod) => [qualified(pod), pod.message, pod.fields.map((name) => words(name.replace("pods.", ""))).join(", ")]))),
    blockers.length > 0 && section("What would hold it up", blockerCards(blockers, false)),
    downtime.length > 0 && section("Downtime", h("ul", { class: "card warn notes" }, downtime.map(({ namespace, workload, pod }) => h("li", {}, workload ? `${workload.kind} ${namespace}/${workload.name}` : `Pod ${qualified(pod)}`)))),
    budgets.length > 0 && section("Budgets", table(["Budget", "Pods to move", "Allows now", "They can go", "First to wait"], budgets.map(budgetRow))),
    section("Pods", pods.length ? table(["Pod", "Node", "Action", "Round", "Why"], pods.slice(0, PODS_SHOWN).map(podRow)) : quiet("The nodes are empty."), pods.length > PODS_SHOWN && quiet(`These are the first ${PODS_SHOWN} of ${pods.length}; ebbtide plan lists them all.`)),
  ];
}

/** @param {Plan} plan @param {unknown} body */
function startButton(plan, body) {
  // One key for one plan, so that a second click after a lost reply makes no second drain.
  const key = `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  const wording = { verb: "Start drain", question: `Drain ${count(plan.nodes.length, "node")}?`, consequence: `${someOf(plan.nodes)} will be cordoned, and their pods evicted.`, asksReason: false };
  const start = async () => (location.hash = `#/drains/${/** @type {Drain} */ (await call("drains", { body, key })).id}`);
  return h("button", { class: "primary", "data-command": "start", onclick: () => confirmThen(wording, start) }, "Start this drain");
}

/** @param {HTMLElement} main @param {Context} context */
export function planPage(main, { me }) {
  const place = h("div", { "aria-live": "polite" });
  const text = (/** @type {string} */ name, placeholder = "") => h("input", { name, placeholder, autocomplete: "off" });
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const [body, waiting] = [requestOf(form), quiet("Reading the cluster and rehearsing the drain…")];
    fill(place, waiting);
    const show = (/** @type {Plan} */ plan) => report(plan, me.role === "viewer" ? quiet("A viewer cannot start it.") : plan.accepted && startButton(plan, body));
    const result = await /** @type {Promise<Plan>} */ (call("plans", { body })).then(show, failure);
    if (waiting.isConnected) fill(place, result);
  };
  const form = h(
    "form",
    // A plan must never stand beside a request that it was not made for.
    { class: "card request", onsubmit: submit, oninput: () => fill(place) },
    h("div", { class: "filters" }, field("Nodes", text("nodes", "worker-1, worker-2")), field("or a selector", text("selector", "pool=old")), field("Reason", text("reason"))),
    h("div", { class: "filters" }, field("Mode", select("mode", ["retire", "rolling"])), field("Nodes at once", text("max_parallel", "10; 1 if rolling")), field("Timeout for each node", text("timeout", "30m")), field("Cluster", text("cluster", "the only one"))),
    h("details", {}, h("summary", {}, "Pod policy"), h("div", { class: "filters" }, POD_CLASSES.map((name) => field(words(name), select(name, ["evict", "wait", "leave", "refuse"], "default"))))),
    h("div", { class: "buttons" }, h("button", { class: "primary" }, "Show the plan"), quiet("This changes nothing.")),
  );
  document.title = "Plan a drain · Ebbtide";
  fill(main, h("h1", {}, "Plan a drain"), form, place);
}
