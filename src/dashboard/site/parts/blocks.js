// The small things of which every page is made.
import { healthColour, stateColour } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { extent, sentence } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/** @param {Child} title @param {Child[]} beside */
export function heading(title, ...beside) {
  return h("header.heading", {}, h("h1", {}, title), beside);
}

/** @param {{title: string, beside?: Child, kind?: string}} about @param {Child[]} content */
export function card({ title, beside, kind }, ...content) {
  return h(
    "section.card",
    { class: kind, "aria-label": title },
    h("header", {}, h("h2", {}, title), beside),
    content,
  );
}

/** @param {string} text @param {string} colour */
export const pill = (text, colour) => h("span.pill", { style: { "--colour": colour } }, text);
/** @param {string} state */
export const statePill = (state) => pill(sentence(state), stateColour(state));
/** @param {Health} health */
export const healthPill = (health) => pill(sentence(health), healthColour(health));

/** @param {string} colour @param {Child[]} label */
export const swatch = (colour, ...label) =>
  h("span.swatch", { style: { "--colour": colour } }, label);

/** @param {{part: number, colour: string, title?: string}[]} pieces */
export function stack(pieces) {
  const shown = pieces.filter((piece) => piece.part > 0);
  return h(
    "span.meter",
    { "aria-hidden": true },
    shown.map(({ part, colour, title }) =>
      h("span", { title, style: { width: extent(part), background: colour } }),
    ),
  );
}

/** @param {number} part @param {string} colour */
export const meter = (part, colour) => stack([{ part, colour }]);

/** @param {number} part @param {string} colour @param {string} text */
export const labelledMeter = (part, colour, text) =>
  h("span.gauge", {}, meter(part, colour), h("span", {}, text));

/** @param {{label: string, value: Child, note: Child, bar?: Child, href?: string}} tile */
export function tile({ label, value, note, bar, href }) {
  return h(
    href ? "a.tile" : "div.tile",
    { href },
    h("span.tile-label", {}, label),
    h("strong", {}, value),
    bar,
    h("span.tile-note", {}, note),
  );
}

/** @param {Child[]} text */
export const remark = (...text) => h("p.remark", {}, text);

/**
 * What stands in for data that has not come.
 * @param {import("../lib/live.js").Live<unknown>} feed
 */
export function placeholder({ refusal }) {
  return refusal ? remark(capitalised(refusal.message)) : h("p.remark.loading", {}, "Loading…");
}

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Those without a value are left out.
 * @param {[string, Child][]} entries
 */
export function facts(entries) {
  const known = entries.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    {},
    known.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {({title: string, kind?: string, cell: (row: Row) => Child} | false)[]} wanted
 */
export function table(rows, keyOf, wanted) {
  const columns = wanted.flatMap((column) => (column ? [column] : []));
  const titles = columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title));
  const lines = rows.map((row) =>
    h(
      "tr",
      { key: keyOf(row) },
      columns.map(({ kind, cell }) => h("td", { class: kind }, cell(row))),
    ),
  );
  return h(
    "div.table",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines)),
  );
}
