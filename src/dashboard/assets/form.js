// The form for a drain's request. Its fields, choices and defaults come from the server's OpenAPI document.

import { apiDocument } from "./api.js";
import { field, h, select, values } from "./dom.js";
import { words } from "./format.js";

/** The fields that are always in view, row by row, with their labels. All others are under "More settings". */
const MAIN_ROWS = [
  { nodes: "Nodes", selector: "or a selector", reason: "Reason" },
  { mode: "Mode", max_parallel: "Nodes at once", timeout: "Timeout for each node", cluster: "Cluster" },
];
/** What an empty field shows if it has no default. @type {Record<string, string>} */
const HINTS = { nodes: "worker-1, worker-2", selector: "pool=old", cluster: "the only one" };
const POD_PREFIX = "pods.";

/** @typedef {{ name: string, type?: string, choices?: string[], description?: string, fallback?: string }} Field */

/** @param {Record<string, Schema>} schemas @param {string} holder @param {string} [prefix] @returns {Field[]} */
function fieldsOf(schemas, holder, prefix = "") {
  return Object.entries(schemas[holder].properties ?? {}).map(([name, property]) => {
    const given = property.oneOf?.find((option) => option.type !== "null") ?? property;
    const schema = schemas[given.$ref?.split("/").at(-1) ?? ""] ?? given;
    const [type] = [schema.type].flat();
    const fallback = property["x-default"] ?? property.default;
    return {
      name: prefix + name,
      type,
      choices: type === "boolean" ? ["true", "false"] : schema.enum,
      description: (property.description ?? given.description)?.replaceAll("`", ""),
      fallback: typeof fallback === "object" ? undefined : String(fallback),
    };
  });
}

/** @param {Field} described @param {string} [label] */
function control({ name, choices, description, fallback }, label = words(name.replace(POD_PREFIX, ""))) {
  const input = choices
    ? select(name, choices, `default: ${words(fallback ?? "none")}`)
    : h("input", { name, placeholder: fallback ?? HINTS[name], autocomplete: "off" });
  input.title = description ?? "";
  return field(label, input);
}

/** Text that is not of the field's type is sent as it is, so that the server says what is wrong. @param {Field} described @param {string} text */
function parse({ name, type }, text) {
  const items = text.split(/[\s,;]+/).filter(Boolean);
  if (name === "nodes") return items.map((node) => node.replace(/^(no|nodes?)\//, ""));
  if (type === "array") return items;
  if (type === "boolean") return text === "true";
  return type === "integer" && /^\d+$/.test(text) ? Number(text) : text;
}

/** The form's controls, and the function that reads a request from them. A blank field is left out. */
export async function requestForm() {
  const { schemas } = (await apiDocument()).components;
  const own = fieldsOf(schemas, "DrainRequest").filter(({ type }) => type !== "object");
  const pods = fieldsOf(schemas, "PodPolicy", POD_PREFIX);
  const more = own.filter(({ name }) => !MAIN_ROWS.some((labels) => name in labels));

  const row = (/** @type {Child[]} */ controls) => h("div", { class: "filters" }, controls);
  const mainRow = (/** @type {object} */ labels) =>
    row(
      Object.entries(labels).map(([name, label]) => control(own.find((one) => one.name === name) ?? { name }, label)),
    );
  const folded = (/** @type {string} */ title, /** @type {Field[]} */ fields) =>
    h("details", {}, h("summary", {}, title), row(fields.map((described) => control(described))));

  /** @param {HTMLFormElement} form */
  function read(form) {
    const typed = values(form);
    const given = (/** @type {Field[]} */ fields) =>
      Object.fromEntries(
        fields
          .filter(({ name }) => name in typed)
          .map((described) => [described.name.replace(POD_PREFIX, ""), parse(described, typed[described.name])]),
      );
    return { ...given(own), pods: given(pods) };
  }

  return { controls: [MAIN_ROWS.map(mainRow), folded("Pod policy", pods), folded("More settings", more)], read };
}
