// One drain: the verdict, what blocks it, its nodes, its pods, its history.

import { actionButtons, otherActions } from "./actions.js";
import { all, call } from "./api.js";
import { blockerCards } from "./blockers.js";
import { fill, h, quiet, redraw, notes, section, symbol } from "./dom.js";
import { age, count, target } from "./format.js";
import { history } from "./history.js";
import { keepFresh } from "./live.js";
import { pods } from "./pods.js";
import { timeline } from "./timeline.js";
import { progress, verdict } from "./verdict.js";

const ROUTINE_CARDS = 3;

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
    otherActions(drain),
  ];
}

/** @param {Drain} drain */
function blockersAndWarnings(drain) {
  const { blocker_groups: groups, health } = drain;
  const unusual = groups.filter((group) => !group.routine);
  const routine = health.needs_attention ? groups : groups.slice(0, ROUTINE_CARDS);
  const shown = unusual.length > 0 ? unusual : routine;
  const title = health.needs_attention ? "What is holding it up" : "What it is waiting for";
  const unshown = drain.blocker_group_count - shown.length;
  const warnings = drain.warnings.map(({ node, message }) => [node && `${node}: `, message]);
  return [
    drain.error && h("p", { class: "card bad" }, symbol("bad"), drain.error),
    shown.length > 0 && section(title, blockerCards(shown)),
    unshown > 0 && quiet(`And ${count(unshown, "more wait")}.`),
    warnings.length > 0 && section(count(drain.warning_count, "warning"), notes(warnings)),
  ];
}

/** @param {HTMLElement} main @param {Context} context @param {string} id */
export function drainPage(main, { signal }, id) {
  const head = h("div", {});
  const buttons = h("div", { class: "buttons" });
  const blockers = h("div", {});
  const nodes = timeline();
  const podList = pods(id);
  const events = history(id);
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
    redraw(head, [drain.health, drain.progress, drain.actions], () => summary(drain));
    redraw(buttons, drain.actions, () => actionButtons(drain));
    redraw(blockers, [word, drain.blocker_groups, drain.blocker_group_count, drain.warning_count, drain.error], () =>
      blockersAndWarnings(drain),
    );
    nodes.stretch(drain);
    if (drain.version !== version) {
      const showNodes = (/** @type {DrainNode[]} */ items) => nodes.show(drain, items);
      await Promise.all([all(`drains/${id}/nodes`).then(showNodes), podList.refresh(), events.refresh(drain.version)]);
      version = drain.version;
    }
  });
}
