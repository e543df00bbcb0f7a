// Signs in, and shows the view that the address names.

import { Problem, call, session } from "./api.js";
import { failure, field, fill, h, quiet } from "./dom.js";
import { drainPage } from "./drain.js";
import { tick } from "./format.js";
import { listPage } from "./list.js";
import { planPage } from "./plan.js";

const [main, nav, connection] = ["main", "nav", "connection"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);
let view = new AbortController();

/** @param {unknown} [error] */
function signInPage(error) {
  const token = h("input", { name: "token", type: "password", required: true, autocomplete: "off" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    session.signIn(token.value);
    route();
  };
  fill(nav);
  fill(
    main,
    h(
      "form",
      { class: "card sign-in", onsubmit: submit },
      h("h1", {}, "Sign in"),
      field("API token", token),
      Boolean(error) && failure(error),
      h("button", { class: "primary" }, "Sign in"),
      quiet("An admin makes one with “ebbtide token create”. It is kept only until this tab is closed."),
    ),
  );
  token.focus();
}

/** @param {Identity} me */
function showNav(me) {
  const link = (/** @type {string} */ href, /** @type {string} */ text) =>
    h("a", { href, "aria-current": href === (location.hash || "#/") && "page" }, text);
  const leave = () => {
    session.signOut();
    route();
  };
  const signOut = h("button", { onclick: leave }, "Sign out");
  fill(
    nav,
    link("#/", "Drains"),
    link("#/plan", "Plan a drain"),
    link("docs/", "API"),
    h("span", { class: "quiet who" }, me.actor === me.role ? me.actor : `${me.actor} (${me.role})`),
    signOut,
  );
}

async function route() {
  view.abort();
  view = new AbortController();
  const { signal } = view;
  // A browser never sends the fragment to a server. It is removed from the address bar at once.
  if (location.hash.startsWith("#token=")) {
    session.signIn(new URLSearchParams(location.hash.slice(1)).get("token") ?? "");
    history.replaceState(null, "", "#/");
  }
  connection.hidden = true;
  if (!session.token()) return signInPage();
  try {
    /** @type {Identity} */
    const me = await call("whoami");
    if (signal.aborted) return;
    showNav(me);
    const drain = /^#\/drains\/([\da-f-]+)$/i.exec(location.hash);
    if (drain) drainPage(main, { me, signal }, drain[1]);
    else if (location.hash === "#/plan") await planPage(main, { me, signal });
    else listPage(main, { me, signal });
    main.focus({ preventScroll: true });
  } catch (error) {
    if (signal.aborted) return;
    const isRefused = error instanceof Problem ? error.status < 429 : /[^ -~]/.test(session.token() ?? "");
    if (isRefused) {
      session.signOut();
      return signInPage(error instanceof Problem ? error : "A token has only plain ASCII characters.");
    }
    fill(
      main,
      failure(
        `Disconnected: ${error instanceof Problem ? error.message : "the server does not answer"}. Trying again…`,
      ),
    );
    setTimeout(() => {
      if (!signal.aborted) route();
    }, 2000);
  }
}

addEventListener("hashchange", route);
setInterval(tick, 1000);
route();
