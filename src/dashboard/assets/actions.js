// Commands, each behind a confirmation that says what it will do.

import { call } from "./api.js";
import { failure, field, fill, h } from "./dom.js";

/**
 * @param {{ verb: string, question: string, consequence: string, asksReason?: boolean }} wording
 * @param {(reason: string | undefined) => Promise<unknown>} act
 */
export function confirmThen({ verb, question, consequence, asksReason = true }, act) {
  const [reason, outcome] = [h("input", { name: "reason", autocomplete: "off" }), h("div", {})];
  const go = h("button", { class: "primary" }, verb);
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    go.disabled = true;
    await act(reason.value.trim() || undefined).then(
      () => dialog.close(),
      (error) => fill(outcome, failure(error)),
    );
    go.disabled = false;
  };
  const back = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  const form = h(
    "form",
    { onsubmit: submit },
    h("h2", {}, question),
    h("p", {}, consequence),
    asksReason && field("Reason, for the history", reason),
    outcome,
    h("div", { class: "buttons" }, back, go),
  );
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": question, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

const COMMANDS = {
  pause: {
    verb: "Pause",
    consequence: "No further pod is evicted. The nodes stay cordoned, and their timeouts stand.",
  },
  resume: { verb: "Resume", consequence: "Evictions go on." },
  cancel: {
    verb: "Cancel drain",
    consequence:
      "Nodes that have not ended go back into service. Those that are done stay cordoned. This cannot be undone.",
  },
  release: {
    verb: "Release nodes",
    consequence: "The nodes that are done or have failed are uncordoned, and take pods again.",
  },
};

/** @param {Drain} drain @param {Identity} me @returns {(keyof typeof COMMANDS)[]} */
export function commandsFor({ ended_at, wish, request, progress: { nodes } }, me) {
  const steerable = !ended_at && wish !== "cancel";
  const releasable =
    nodes.done + nodes.failed > 0 &&
    (nodes.queued + nodes.draining === 0 || (request.mode === "rolling" && nodes.done > 0));
  const allowed = {
    pause: steerable && wish === "run",
    resume: steerable && wish === "pause",
    release: releasable,
    cancel: steerable,
  };
  const names = /** @type {(keyof typeof COMMANDS)[]} */ (Object.keys(allowed));
  return me.role === "viewer" ? [] : names.filter((name) => allowed[name]);
}

/** @param {string} id @param {keyof typeof COMMANDS} name */
export function commandButton(id, name) {
  const wording = { ...COMMANDS[name], question: `${COMMANDS[name].verb}?` };
  const act = (/** @type {string | undefined} */ reason) => call(`drains/${id}/${name}`, { body: { reason } });
  return h("button", { onclick: () => confirmThen(wording, act) }, wording.verb);
}
