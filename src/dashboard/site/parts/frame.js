// What surrounds every page: the navigation, the state of the connection, and help.
import { h } from "../lib/dom.js";
import { signOut } from "../lib/gateway.js";
import { outage, refreshAll } from "../lib/live.js";
import { sentence } from "../lib/format.js";
import { switchTheme, theme } from "../lib/theme.js";
import { dialogView, openDialog } from "./dialog.js";
import { icon } from "./icons.js";

const SECTIONS = /** @type {const} */ (["overview", "nodes", "queue", "timeline", "usage"]);

const KEYS = [
  [["1", "2", "3", "4", "5"], "Overview, nodes, queue, timeline, usage"],
  [["/"], "Search"],
  [["↑", "↓", "←", "→"], "Move among jobs or nodes, or along a plot"],
  [["PgUp", "PgDn", "Home", "End"], "Move further through the queue"],
  [["Enter"], "Open the job or node"],
  [["h"], "Hold or release the job"],
  [["c"], "Cancel the job"],
  [["t"], "Light or dark"],
  [["?"], "This list"],
];

function showKeys() {
  const line = (/** @type {any} */ [keys, meaning]) =>
    h(
      "div",
      {},
      h(
        "dt",
        {},
        keys.map((/** @type {string} */ key) => h("kbd", {}, key)),
      ),
      h("dd", {}, meaning),
    );
  openDialog({
    title: "Keyboard",
    content: () => h("dl.key-list", {}, KEYS.map(line)),
    dismissal: "Close",
  });
}

/**
 * @param {Parameters<typeof icon>[0]} picture
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [key]
 */
function tool(picture, label, onclick, key) {
  return h(
    "button.tool",
    { title: label, "aria-label": label, "aria-keyshortcuts": key, onclick },
    icon(picture),
  );
}

const logo = () => h("img", { src: "ui/files/icon.svg", alt: "", width: 30, height: 30 });

/** @param {SignIn} who @param {string} section */
function sidebar(who, section) {
  const links = SECTIONS.map((name, place) =>
    h(
      "a",
      {
        href: `#/${name}`,
        "aria-current": name === section ? "page" : undefined,
        "aria-keyshortcuts": place + 1,
      },
      icon(name),
      h("span", {}, sentence(name)),
      h("kbd", { "aria-hidden": true }, place + 1),
    ),
  );
  const other = theme() === "dark" ? "light" : "dark";
  return h(
    "aside.sidebar",
    {},
    h("div.brand", {}, logo(), h("div", {}, h("strong", {}, "Drover"), h("span", {}, who.cluster))),
    h("nav", { "aria-label": "Pages" }, links),
    h("p.pulse", { class: outage() && "lost" }, outage() ? "Not connected" : "Live"),
    h(
      "footer",
      {},
      h("span.who", { title: `Signed in as ${who.user}` }, who.user),
      tool(other, `Use the ${other} theme`, switchTheme, "t"),
      tool("keys", "Keyboard shortcuts", showKeys, "?"),
      tool("leave", "Sign out", () => signOut().then(refreshAll, refreshAll)),
    ),
  );
}

/**
 * @param {SignIn} who
 * @param {string} section
 * @param {string} page A new one starts at its top, with the focus.
 * @param {import("../lib/dom.js").Child} content
 */
export function frame(who, section, page, content) {
  const after = (/** @type {HTMLElement} */ main) => {
    if (!main.dataset.entered) main.focus();
    main.dataset.entered = "true";
  };
  return h(
    "div.frame",
    { key: "frame" },
    sidebar(who, section),
    h("main", { key: page, tabindex: -1, after }, content),
    h(
      "div",
      { role: "status" },
      outage() && h("p.outage", {}, h("b", {}, "What you see may be out of date. "), outage()),
    ),
    dialogView(),
  );
}

/**
 * In place of all pages.
 * @param {string} title
 * @param {import("../lib/dom.js").Child[]} text
 */
export function gate(title, ...text) {
  return h("main.gate", { key: "gate" }, h("div.card", {}, logo(), h("h1", {}, title), text));
}
