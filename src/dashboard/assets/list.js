import { call } from "./api.js";
import { headline } from "./blockers.js";
import { badge, failure, field, fill, h, quiet, redraw, select, table, values } from "./dom.js";
import { age, target } from "./format.js";
import { keepFresh, latest } from "./live.js";
import { progress, verdict } from "./verdict.js";

const ACTIVE = ["running", "paused", "queued"];
const HEADINGS = ["State", "Nodes", "Progress", "Reason", "Requester", "Cluster", "Age"];
const PAGE = 50;

/** @param {Drain} drain @returns {Child[]} */
function cells(drain) {
  const { tone, word } = verdict(drain);
  const link = h("a", { href: `#/drains/${drain.id}` }, target(drain));
  const [worst] = drain.blocker_groups;
  const why =
    drain.health.needs_attention &&
    worst &&
    h("div", { class: `why ${tone}` }, h("strong", {}, headline(worst)), h("p", {}, worst.message));
  return [
    badge(tone, word),
    [link, why],
    progress(drain),
    drain.request.reason,
    drain.requester,
    drain.cluster,
    age(drain.requested_at),
  ];
}

/**
 * Also asks for the active drains by state, so that an old, stuck drain is not hidden behind newer ones.
 * @param {Record<string, string>} filter @param {number} limit
 */
async function load(filter, limit) {
  const states = filter.state ? [] : ACTIVE.map((state) => ({ ...filter, state, limit }));
  /** @type {Page<Drain>[]} */
  const pages = await Promise.all([{ ...filter, limit }, ...states].map((query) => call("drains", { query })));
  const drains = [...new Map(pages.flatMap((page) => page.items).map((drain) => [drain.id, drain])).values()];
  const rank = (/** @type {Drain} */ drain) => (drain.health.needs_attention ? 0 : drain.ended_at ? 2 : 1);
  return { drains: drains.toSorted((a, b) => rank(a) - rank(b)), hasMore: pages[0].next !== null };
}

/** @param {boolean} isFiltered */
function nothing(isFiltered) {
  if (isFiltered) return quiet("No drain matches these filters.");
  const [link, command] = [h("a", { href: "#/plan" }, "Plan one"), h("code", {}, "ebbtide drain NODE")];
  return h("p", { class: "card" }, "No drains yet. ", link, ", or run ", command, ".");
}

/** @param {HTMLElement} main @param {Context} context */
export function listPage(main, { signal }) {
  const place = h("div", { class: "drains" }, quiet("Loading drains…"));
  let limit = PAGE;
  const refresh = latest(
    () => load(values(form), limit),
    ({ drains, hasMore }) => {
      const isFiltered = Object.keys(values(form)).length > 0;
      const shown = drains.map((drain) => [drain.id, drain.health, drain.progress, drain.blocker_groups[0]?.message]);
      more.hidden = !hasMore || limit >= 1000;
      redraw(place, [shown, isFiltered], () =>
        drains.length ? table(HEADINGS, drains.map(cells)) : nothing(isFiltered),
      );
    },
  );
  const update = () => refresh().catch((error) => redraw(place, String(error), () => failure(error)));
  const showOlder = () => {
    limit = Math.min(limit * 2, 1000);
    update();
  };
  const more = h("button", { hidden: true, onclick: showOlder }, "Show older drains");
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { class: "filters", role: "search", onchange: update, onsubmit: (event) => event.preventDefault() },
    field("State", select("state", [...ACTIVE, "done", "failed", "cancelled"], "any")),
    ["Node", "Requester", "Cluster"].map((label) =>
      field(label, h("input", { name: label.toLowerCase(), type: "search" })),
    ),
  );
  document.title = "Drains · Ebbtide";
  fill(main, h("h1", {}, "Drains"), form, place, more);
  keepFresh(signal, place, refresh);
}
