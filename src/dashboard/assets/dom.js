// Builds elements. Children are only ever appended as nodes or as text, so no text can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child instanceof Node) return [child];
  return child === false || child === null || child === undefined ? [] : [String(child)];
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Redraws only when `data` has changed, so that a text selection survives a refresh. The focus survives either way.
 * @param {Element} element @param {unknown} data @param {() => Child} draw
 */
export function redraw(element, data, draw) {
  const signature = JSON.stringify(data);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  const controls = () => /** @type {HTMLElement[]} */ ([...element.querySelectorAll("a, button")]);
  const focused = controls().find((control) => control === document.activeElement);
  fill(element, draw());
  if (focused)
    (controls().find((control) => control.isEqualNode(focused)) ?? controls()[0])?.focus({ preventScroll: true });
}

const SYMBOLS = { good: "✓", busy: "▶", warn: "▲", bad: "✕", idle: "■" };

/** Each colour has a symbol, for readers who cannot tell the colours apart. @param {Tone} tone */
export function symbol(tone) {
  return h("span", { class: "symbol", "aria-hidden": "true" }, SYMBOLS[tone]);
}

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, symbol(tone), text);
}

/** On a narrow screen each cell shows its heading. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  const cell = (/** @type {Child} */ content, /** @type {number} */ at) =>
    h("td", { "data-label": headings[at] }, content);
  const row = (/** @type {Child[]} */ cells) => h("tr", {}, cells.map(cell));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows.map(row)));
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** @param {string} name @param {string[]} choices @param {string} [none] The text of a first choice that means "none". */
export function select(name, choices, none) {
  const options = choices.map((choice) => h("option", { value: choice }, choice.replaceAll("_", " ")));
  return h("select", { name }, none && h("option", { value: "" }, none), options);
}

/** @param {string} title @param {Child[]} children */
export function section(title, ...children) {
  return h("section", { "aria-label": title }, h("h2", {}, title), children);
}

/** @param {Child[]} items */
export function notes(items) {
  const rows = items.map((item) => h("li", {}, item));
  return h("ul", { class: "card warn notes" }, rows);
}

/** @param {string} text */
export function quiet(text) {
  return h("p", { class: "quiet" }, text);
}

/** @param {unknown} error */
export function failure(error) {
  return h(
    "p",
    { class: "card bad", role: "alert" },
    symbol("bad"),
    error instanceof Error ? error.message : String(error),
  );
}

/** The fields of a form that are not blank. @param {HTMLFormElement} form @returns {Record<string, string>} */
export function values(form) {
  const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}
