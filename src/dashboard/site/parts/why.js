// What `drover why` says.
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { card, pill, placeholder } from "./blocks.js";

/** @param {Explanation["findings"][0]} finding @param {number} place */
function findingView({ text, time, isItem }, place) {
  const told = time === null ? text : text.replace(/\.$/, ` (${moment(time)}).`);
  return h("p", { class: place === 0 ? "summary" : isItem && "item" }, told);
}

/** @param {Explanation["remedies"][0]} remedy */
function remedyView({ text, command, startsNow }) {
  return h(
    "div.remedy",
    {},
    h("p", {}, text, startsNow && pill("Starts it now", "var(--good)")),
    h("code", {}, command),
  );
}

/** @param {string} title @param {import("../lib/live.js").Live<Explanation>} feed */
export function whyCard(title, feed) {
  const { data } = feed;
  const content = data
    ? [data.findings.map(findingView), data.remedies.map(remedyView)]
    : placeholder(feed);
  return card({ title }, h("div.why", {}, content));
}
