// One drain: the verdict, what blocks it, its nodes, its pods, its history.

import { commandButton, commandsFor } from "./actions.js";
import { all, call } from "./api.js";
import { blockerCards } from "./blockers.js";
import { fill, h, quiet, redraw, notes, section, symbol } from "./dom.js";
import { age, count, target } from "./format.js";
import { history } from "./history.js";
import { keepFresh } from "./live.js";
import { pods } from "./pods.js";
import { timeline } from "./timeline.js";
import { isStalled, progress, verdict } from "./verdict.js";

/** @param {Drain} drain */
function summary(drain) {
  const { tone, word, line } = verdict(drain);
  const { reason, mode, labels = {} } = drain.request;
  const tags = Object.entries(labels).map(([key, value]) => h("li", {}, `${key}=${value}`));
  const origin = `${mode} · cluster ${drain.cluster} · requested by ${drain.requester} `;
  return [
    h("h1", { class: tone }, symbol(tone), h("span", {}, word, " ", h("span", { class: "line" }, line))),
    h("p", { class: "target" }, target(drain), reason && h("span", { class: "quiet" }, ` — ${reason}`)),
    progress(drain),
    h("p", { class: "quiet" }, origin, age(drain.requested_at), " ago · ", h("code", {}, drain.id)),
    tags.length > 0 && h("ul", { class: "labels", "aria-label": "Labels" }, tags),
  ];
}

/** @param {Drain} drain */
function concerns(drain) {
  const worrying = drain.blockers.filter((blocker) => !blocker.routine);
  const shown = worrying.length ? worrying : drain.blockers.slice(0, isStalled(drain) ? undefined : 3);
  const title = worrying.length || isStalled(drain) ? "What is holding it up" : "What it is waiting for";
  const unshown = Object.values(drain.blocker_counts).reduce((sum, number) => sum + number, -shown.length);
  const warnings = drain.warnings.map(({ node, message }) => [node && `${node}: `, message]);
  return [
    drain.error && h("p", { class: "card bad" }, symbol("bad"), drain.error),
    shown.length > 0 && section(title, blockerCards(shown)),
    unshown > 0 && quiet(`And ${count(unshown, "more wait")}.`),
    warnings.length > 0 && section(count(drain.warning_count, "warning"), notes(warnings)),
  ];
}

/** @param {HTMLElement} main @param {Context} context @param {string} id */
export function drainPage(main, { me, signal }, id) {
  const [head, buttons, blockers] = [h("div", {}), h("div", { class: "buttons" }), h("div", {})];
  const [nodes, podList, events] = [timeline(), pods(id), history(id)];
  let version = 0;
  fill(main, quiet("Loading the drain…"));
  keepFresh(signal, main, async () => {
    /** @type {Drain} */
    const drain = await call(`drains/${id}`);
    if (signal.aborted) return;
    if (!head.isConnected) {
      const verdictBox = h("section", { class: "verdict", "aria-label": "Verdict" }, head, buttons);
      fill(
        main,
        verdictBox,
        blockers,
        section("Nodes", nodes.element),
        section("Pods", podList.element),
        section("History", events.element),
      );
    }
    const { word } = verdict(drain);
    document.title = `${word}: ${target(drain)} · Ebbtide`;
    const commands = commandsFor(drain, me);
    redraw(head, [word, drain.progress, drain.blockers[0]?.since], () => summary(drain));
    redraw(buttons, commands, () => commands.map((name) => commandButton(id, name)));
    redraw(blockers, [word, drain.blockers, drain.blocker_counts, drain.warning_count, drain.error], () =>
      concerns(drain),
    );
    nodes.stretch(drain);
    if (drain.version !== version) {
      const showNodes = (/** @type {DrainNode[]} */ items) => nodes.show(drain, items);
      await Promise.all([all(`drains/${id}/nodes`).then(showNodes), podList.refresh(), events.refresh(drain.version)]);
      version = drain.version;
    }
  });
}
