// Figures over time. The pointer or the arrow keys pick a moment, whose values the legend shows.
import { h, redraw } from "../lib/dom.js";
import { extent, moment, timeTicks } from "../lib/format.js";
import { card, swatch } from "./blocks.js";

/**
 * @typedef {{name: string, colour: string, of: (point: TrendPoint) => number}} Series
 * @typedef {object} Plot
 * @property {string} title
 * @property {Series[]} series
 * @property {TrendPoint[]} points
 * @property {number} from
 * @property {number} to
 * @property {number} [top] Else a round number above the greatest value.
 * @property {(value: number) => string} spell
 */

const GRID_LINES = 4;

/**
 * All plots show the same moment.
 * @type {number | null}
 */
let picked = null;

/** @param {number | null} time */
function pick(time) {
  picked = time;
  redraw();
}

/** @param {number} greatest */
function roundTop(greatest) {
  const least = Math.max(1, greatest / GRID_LINES);
  const power = 10 ** Math.floor(Math.log10(least));
  const steps = [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].map((factor) => factor * power);
  return GRID_LINES * (steps.find((step) => step >= least && Number.isInteger(step)) || least);
}

/** @param {TrendPoint[]} points @param {number} time */
function placeNearest(points, time) {
  const distances = points.map((point) => Math.abs(point.time - time));
  return distances.indexOf(Math.min(...distances));
}

/** @param {Plot} plot @param {number} place Of the point that is shown. */
function pickingProps({ title, points, from, to }, place) {
  return {
    tabindex: 0,
    role: "group",
    "aria-label": `${title} over time. The arrow keys pick a moment.`,
    onpointermove(/** @type {any} */ event) {
      const box = event.currentTarget.getBoundingClientRect();
      pick(from + ((to - from) * (event.clientX - box.left)) / box.width);
    },
    onpointerleave: () => pick(null),
    onblur: () => pick(null),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      const last = points.length - 1;
      const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last }[event.key];
      if (next === undefined || !points[next] || event.altKey) return;
      event.preventDefault();
      pick(points[next].time);
    },
  };
}

/** @param {Plot} plot */
export function plotCard(plot) {
  const { title, series, points, from, to, spell } = plot;
  const top = plot.top || roundTop(Math.max(0, ...series.flatMap(({ of }) => points.map(of))));
  const across = (/** @type {number} */ time) => (time - from) / (to - from);
  const place = picked === null ? points.length - 1 : placeNearest(points, picked);
  const point = points[place];

  const curves = (point ? series : []).map(({ colour, of }) => {
    const xs = points.map((each) => (across(each.time) * 1000).toFixed(1));
    const line = points
      .map((each, i) => `${xs[i]} ${(1000 - (of(each) / top) * 1000).toFixed(1)}`)
      .join("L");
    return h(
      "g",
      { style: { color: colour } },
      h("path.area", { d: `M${xs[0]} 1000L${line}V1000z` }),
      h("path.line", { d: `M${line}` }),
    );
  });
  const levels = Array.from({ length: GRID_LINES + 1 }, (_, line) =>
    h(
      "div.level",
      { style: { bottom: extent(line / GRID_LINES) } },
      h("span", {}, spell((top * line) / GRID_LINES)),
    ),
  );
  const ticks = timeTicks(from, to, 6).map(({ time, label }) =>
    h("div.tick", { style: { left: extent(across(time)) } }, h("span", {}, label)),
  );
  const cursor =
    picked !== null &&
    point &&
    h(
      "div.cursor",
      { style: { left: extent(across(point.time)) } },
      h("span", {}, moment(point.time)),
      series.map(({ colour, of }) =>
        h("i", { style: { bottom: extent(of(point) / top), background: colour } }),
      ),
    );
  const legend = series.map(({ name, colour, of }) =>
    swatch(colour, name, h("b", {}, point ? spell(of(point)) : "")),
  );
  return card(
    { title, beside: h("div.legend", {}, legend) },
    h(
      "div.plot",
      pickingProps(plot, place),
      levels,
      h("div", {}, ticks),
      h(
        "svg",
        { viewBox: "0 0 1000 1000", preserveAspectRatio: "none", "aria-hidden": true },
        curves,
      ),
      cursor,
    ),
  );
}
