import { h } from "./dom.js";

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

/** How long ago, kept current by `tick`. @param {string} time */
export function age(time) {
  return h(
    "time",
    { class: "age", datetime: time, title: new Date(time).toLocaleString() },
    duration(Date.now() - Date.parse(time)),
  );
}

export function tick() {
  for (const element of document.querySelectorAll("time.age")) {
    const text = duration(Date.now() - Date.parse(element.getAttribute("datetime") ?? ""));
    if (element.textContent !== text) element.textContent = text;
  }
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} name */
export function words(name) {
  return name.replace("non_critical", "non-critical").replaceAll("_", " ");
}

/** A code as the start of a sentence. @param {string} code */
export function title(code) {
  return words(code).replace(/^./, (first) => first.toUpperCase());
}

/** @param {Named} object */
export function qualified({ namespace, name }) {
  return `${namespace}/${name}`;
}

/** @param {string[]} names @param {number} [total] How many there are, if `names` has only the first ones. */
export function someOf(names, total = names.length) {
  const shown = names.slice(0, 3);
  return shown.join(", ") + (total > shown.length ? ` and ${total - shown.length} more` : "");
}

/** @param {Drain} drain */
export function target({ request }) {
  return request.selector ?? someOf(request.nodes ?? []);
}
