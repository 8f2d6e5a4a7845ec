// One question or notice at a time, over the page.
import { h, redraw } from "../lib/dom.js";

/**
 * @typedef {object} Dialog
 * @property {string} title
 * @property {() => import("../lib/dom.js").Child} content
 * @property {string} dismissal
 * @property {{label: string, run: () => void}} [action]
 */

/** @type {Dialog | null} */
let shown = null;

/** @param {Dialog} dialog */
export function openDialog(dialog) {
  shown = dialog;
  redraw();
}

export function dialogView() {
  if (!shown) return null;
  const { title, content, dismissal, action } = shown;
  // Closing the element, unlike removing it, gives the focus back.
  const close = (/** @type {any} */ event) => event.target.closest("dialog").close();
  const act = (/** @type {Event} */ event) => {
    close(event);
    if (action) action.run();
  };
  const props = {
    "aria-label": title,
    after(/** @type {HTMLDialogElement} */ element) {
      if (!element.dataset.opened) element.showModal();
      element.dataset.opened = "true";
    },
    onclose() {
      shown = null;
      redraw();
    },
  };
  return h(
    "dialog",
    props,
    h("h2", {}, title),
    content(),
    h(
      "footer",
      {},
      h("button.button", { onclick: close }, dismissal),
      action && h("button.button.danger.solid", { onclick: act }, action.label),
    ),
  );
}
