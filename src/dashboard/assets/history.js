import { call } from "./api.js";
import { h, quiet, redraw, table } from "./dom.js";
import { qualified, words } from "./format.js";

const PAGE = 30;

/** @param {DrainEvent} event */
function detail({ data }) {
  const prose = [data.message, data.error, data.outcome && data.reason].find((text) => typeof text === "string" && text);
  const names = [data.phase, data.code, data.action, data.reason].filter((text) => typeof text === "string");
  return String(prose ?? names.map(words).join(", "));
}

/** The newest first. @param {string} id */
export function history(id) {
  const place = h("div", {}, quiet("Loading the history…"));
  /** @type {DrainEvent[]} */
  let events = [];
  let [wanted, version] = [PAGE, 0];

  async function refresh(latest = version) {
    version = latest;
    const after = Math.max(0, version - wanted);
    events = /** @type {Page<DrainEvent>} */ (await call(`drains/${id}/events`, { query: { after, limit: wanted } })).items;
    earlier.hidden = after === 0 || wanted >= 960;
    const cells = (/** @type {DrainEvent} */ event) => [
      h("time", { datetime: event.time, title: event.time }, new Date(event.time).toLocaleTimeString()),
      words(event.type),
      event.pod ? qualified(event.pod) : event.node,
      detail(event),
      event.actor,
    ];
    redraw(place, [after, version], () => table(["Time", "Event", "About", "Detail", "By"], events.toReversed().map(cells)));
  }

  const earlier = h("button", { hidden: true, onclick: () => ((wanted *= 2), refresh().catch(() => {})) }, "Show earlier events");
  return { element: h("div", {}, place, earlier), refresh };
}
