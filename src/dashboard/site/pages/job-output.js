// A job's output as it grows. The view follows its end, unless the reader has scrolled up.
import { setting } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { plainText } from "../lib/terminal-text.js";
import { capitalised, card, placeholder, remark } from "../parts/blocks.js";
import { segments } from "../parts/controls.js";

/**
 * @typedef {{source: string, next: number, raw: string, shown: string, cut: boolean, problem: string}} Tail
 */

const MAX_CHARACTERS = 300000;

/** @type {import("../lib/live.js").Sequel} */
const TAIL = {
  query: (/** @type {Tail | null} */ tail) =>
    tail && tail.source ? `&source=${tail.source}&offset=${tail.next}` : "",
  /** @param {Tail | null} old @param {Output} piece @returns {Tail} */
  add(old, piece) {
    const tail = old || { source: "", next: 0, raw: "", shown: "", cut: false, problem: "" };
    if (piece.problem) return { ...tail, problem: piece.problem };
    const follows = piece.source === tail.source && piece.offset === tail.next;
    if (follows && !piece.text) return { ...tail, problem: "" };
    const all = (follows ? tail.raw : "") + piece.text;
    const raw = all.slice(-MAX_CHARACTERS);
    const cut = raw.length < all.length || (follows ? tail.cut : piece.offset > 0);
    return { source: piece.source, next: piece.next, raw, shown: plainText(raw), cut, problem: "" };
  },
};

/** @param {Tail} tail */
function screen(tail) {
  const props = {
    tabindex: 0,
    "aria-label": "The job's output",
    onscroll(/** @type {any} */ { target }) {
      target.dataset.left =
        target.scrollHeight - target.scrollTop - target.clientHeight > 20 ? "true" : "";
    },
    after(/** @type {HTMLElement} */ element) {
      if (!element.dataset.left) element.scrollTop = element.scrollHeight;
    },
  };
  return h(
    "pre.screen",
    props,
    tail.cut && h("i", {}, "Earlier output is left out.\n"),
    tail.shown || h("i", {}, "Nothing yet."),
  );
}

/** @param {string} path @param {Job} job It has started. */
export function outputCard(path, job) {
  if (!job.isOwn)
    return card({ title: "Output" }, remark("Only a job's owner can read its output."));
  const apart = job.error !== job.output;
  const stream = apart && setting("stream") === "error" ? "error" : "output";
  const address = `${path}/output?stream=${stream}`;
  /** @type {import("../lib/live.js").Live<Tail>} */
  const feed = live(address, address, job.phase === "ended" ? 5000 : 1000, TAIL);
  const tail = feed.data;
  return card(
    {
      title: "Output",
      beside:
        apart &&
        segments("stream", "output", [
          ["output", "Output"],
          ["error", "Errors"],
        ]),
    },
    tail ? tail.source && screen(tail) : placeholder(feed),
    tail && tail.problem && remark(`${capitalised(tail.problem)}.`),
  );
}
