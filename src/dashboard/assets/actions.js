// Commands, each behind a confirmation that says what it will do.

import { call } from "./api.js";
import { failure, field, fill, h, quiet } from "./dom.js";
import { words } from "./format.js";

/**
 * @param {{ verb: string, question: string, consequence: string, asksReason?: boolean }} wording
 * @param {(reason: string | undefined) => Promise<unknown>} act
 */
export function confirmThen({ verb, question, consequence, asksReason = true }, act) {
  const reason = h("input", { name: "reason", autocomplete: "off" });
  const outcome = h("div", {});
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

/** The actions that have a button. @type {Record<string, { verb: string, consequence: string }>} */
const COMMANDS = {
  pause: {
    verb: "Pause",
    consequence: "No further pod is evicted. The nodes stay cordoned, and their timeouts are paused.",
  },
  resume: { verb: "Resume", consequence: "Evictions continue." },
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

/** @param {string} id @param {string} action */
function commandButton(id, action) {
  const wording = { ...COMMANDS[action], question: `${COMMANDS[action].verb}?` };
  const act = (/** @type {string | undefined} */ reason) => call(`drains/${id}/${action}`, { body: { reason } });
  return h("button", { onclick: () => confirmThen(wording, act) }, wording.verb);
}

/** A button for each action that the server allows and that this page can send. @param {Drain} drain */
export function actionButtons({ id, actions }) {
  return actions.filter((action) => action in COMMANDS).map((action) => commandButton(id, action));
}

/** Names the allowed actions that have no button, such as those of a later release. @param {Drain} drain */
export function otherActions({ actions }) {
  const others = actions.filter((action) => !(action in COMMANDS));
  return others.length > 0 && quiet(`With the ebbtide command, you can also: ${others.map(words).join(", ")}`);
}
