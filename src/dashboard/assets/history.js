import { call } from "./api.js";
import { h, quiet, redraw, table } from "./dom.js";
import { qualified, words } from "./format.js";

const PAGE = 30;

/** @param {DrainEvent} event */
function detail({ data, node }) {
  const prose = [data.message, data.error, (data.outcome || !node) && data.reason].find(
    (text) => typeof text === "string" && text,
  );
  const names = [data.phase, data.code, data.action, data.reason].filter((text) => typeof text === "string");
  return String(prose ?? names.map(words).join(", "));
}

/** @param {DrainEvent} event */
function cells(event) {
  const time = h("time", { datetime: event.time, title: event.time }, new Date(event.time).toLocaleTimeString());
  return [time, words(event.type), event.pod ? qualified(event.pod) : event.node, detail(event), event.actor];
}

/** The newest first. @param {string} id */
export function history(id) {
  const place = h("div", {}, quiet("Loading the history…"));
  let wanted = PAGE;
  let version = 0;

  async function refresh(latest = version) {
    version = latest;
    const after = Math.max(0, version - wanted);
    /** @type {Page<DrainEvent>} */
    const { items: events } = await call(`drains/${id}/events`, { query: { after, limit: wanted } });
    earlier.hidden = after === 0 || wanted >= 960;
    redraw(place, [after, version], () =>
      table(["Time", "Event", "About", "Detail", "By"], events.toReversed().map(cells)),
    );
  }

  function showEarlier() {
    wanted *= 2;
    // The page's own refresh reports a lost connection.
    refresh().catch(() => {});
  }

  const earlier = h("button", { hidden: true, onclick: showEarlier }, "Show earlier events");
  return { element: h("div", {}, place, earlier), refresh };
}
