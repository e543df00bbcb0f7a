// Plans a drain, shows the plan, and starts exactly what was planned.

import { confirmThen } from "./actions.js";
import { call } from "./api.js";
import { blockerCards } from "./blockers.js";
import { badge, failure, fill, h, notes, quiet, section, symbol, table } from "./dom.js";
import { requestForm } from "./form.js";
import { count, qualified, someOf, words } from "./format.js";

const PODS_SHOWN = 200;

/** @param {Plan} plan @returns {[Tone, string]} */
function verdictOf({ accepted, refused, can_finish, downtime, capacity, rounds }) {
  if (refused.length) return ["bad", "Would be refused: some pods need a decision"];
  if (!accepted) return ["bad", "Would be refused: another drain holds its nodes"];
  if (!can_finish) return ["bad", "Would never finish"];
  if (downtime.length) return ["warn", `Would finish, with downtime for ${count(downtime.length, "workload")}`];
  if (!capacity.fits) return ["warn", "Would finish only if nodes are added"];
  return ["good", `Would finish in ${count(rounds, "round")}, with no downtime`];
}

/** @param {Plan} plan @param {Child} button */
function planVerdict(plan, button) {
  const [tone, line] = verdictOf(plan);
  const { fits, remaining_nodes, homeless } = plan.capacity;
  const fit = fits
    ? `The pods fit on the ${count(remaining_nodes, "remaining node")}, by estimate.`
    : `No room, by estimate, for ${someOf(homeless.map(qualified))}.`;
  const about = [
    h("h2", { class: `headline ${tone}` }, symbol(tone), line),
    h("p", { class: "target" }, `${count(plan.nodes.length, "node")}: ${someOf(plan.nodes)}`),
    quiet(fit),
  ];
  return h(
    "section",
    { class: "verdict", "aria-label": "Plan" },
    h("div", {}, about),
    h("div", { class: "buttons" }, button),
  );
}

/** @param {Plan["refused"]} refused */
function refusedTable(refused) {
  const choice = (/** @type {string} */ name) => words(name.replace("pods.", ""));
  const rows = refused.map((pod) => [qualified(pod), pod.message, pod.fields.map(choice).join(", ")]);
  return table(["Pod", "Why", "Choose under “Pod policy”"], rows);
}

/** @param {Plan["budgets"]} budgets */
function budgetTable(budgets) {
  const rows = budgets.map((budget) => [
    qualified(budget),
    budget.pods,
    budget.allowed,
    budget.at_once ? badge("good", "all at once") : budget.can_go ? badge("busy", "in turns") : badge("bad", "never"),
    budget.blocking_pod?.name,
  ]);
  return table(["Budget", "Pods to move", "Allows now", "They can go", "First to wait"], rows);
}

/** @param {Plan["pods"]} pods */
function podTable(pods) {
  if (!pods.length) return quiet("The nodes are empty.");
  const shown = pods.slice(0, PODS_SHOWN);
  const rows = shown.map((pod) => [qualified(pod), pod.node, words(pod.method ?? pod.action), pod.round, pod.message]);
  const rest = quiet(`These are the first ${PODS_SHOWN} of ${pods.length}; ebbtide plan lists them all.`);
  return [table(["Pod", "Node", "Action", "Round", "Why"], rows), pods.length > PODS_SHOWN && rest];
}

/** @param {Plan} plan @param {Child} button */
function report(plan, button) {
  const { refused, blocker_groups, budgets, pods } = plan;
  const down = plan.downtime.map(({ namespace, workload, pod, loses }) => {
    const name = workload ? `${workload.kind} ${namespace}/${workload.name}` : `Pod ${qualified(pod)}`;
    return loses === "majority" ? `${name} loses its majority` : name;
  });
  return [
    planVerdict(plan, button),
    refused.length > 0 && section("Pods that need a decision", refusedTable(refused)),
    blocker_groups.length > 0 && section("What would hold it up", blockerCards(blocker_groups, false)),
    down.length > 0 && section("Downtime", notes(down)),
    plan.warnings.length > 0 && section("Good to know", notes(plan.warnings.map(({ message }) => message))),
    budgets.length > 0 && section("Budgets", budgetTable(budgets)),
    section("Pods", podTable(pods)),
  ];
}

/** @param {Plan} plan @param {object} request */
function startButton(plan, request) {
  // The selector may match other nodes by now, so name the nodes that the user confirmed.
  const body = { ...request, selector: undefined, nodes: plan.nodes };
  // One key per plan, so that a second click after a lost reply does not start a second drain.
  const key = `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  const wording = {
    verb: "Start drain",
    question: `Drain ${count(plan.nodes.length, "node")}?`,
    consequence: `${someOf(plan.nodes)} will be cordoned, and their pods evicted.`,
    asksReason: false,
  };
  const start = async () => {
    /** @type {Drain} */
    const drain = await call("drains", { body, key });
    location.hash = `#/drains/${drain.id}`;
  };
  return h(
    "button",
    { class: plan.can_finish && "primary", onclick: () => confirmThen(wording, start) },
    plan.can_finish ? "Start this drain" : "Start it anyway",
  );
}

/** @param {HTMLElement} main @param {Context} context */
export async function planPage(main, { me, signal }) {
  const fields = await requestForm();
  if (signal.aborted) return;
  const place = h("div", { "aria-live": "polite" });
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const body = fields.read(form);
    const waiting = quiet("Reading the cluster and planning the drain…");
    fill(place, waiting);
    const show = (/** @type {Plan} */ plan) =>
      report(
        plan,
        me.role === "viewer" ? quiet("A viewer cannot start it.") : plan.accepted && startButton(plan, body),
      );
    const result = await /** @type {Promise<Plan>} */ (call("plans", { body })).then(show, failure);
    if (waiting.isConnected) fill(place, result);
  };
  const form = h(
    "form",
    // Any edit removes the plan, so that it is never shown next to a different request.
    { class: "card request", onsubmit: submit, oninput: () => fill(place) },
    fields.controls,
    h("div", { class: "buttons" }, h("button", { class: "primary" }, "Show the plan"), quiet("This changes nothing.")),
  );
  document.title = "Plan a drain · Ebbtide";
  fill(main, h("h1", {}, "Plan a drain"), form, place);
}
