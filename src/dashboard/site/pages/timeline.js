// A row for each node. A job is as wide as its time limit and as tall as its part of the node.
import { jobLink, nodeLink } from "../lib/address.js";
import { healthColour, userColour } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { extent, HOUR, MINUTE, moment, part, plural, timeTicks } from "../lib/format.js";
import { now, withQuery } from "../lib/gateway.js";
import { arrowsAmong } from "../lib/keys.js";
import { live } from "../lib/live.js";
import { LongList } from "../lib/long-list.js";
import { pack } from "../lib/packing.js";
import { heading, placeholder, swatch } from "../parts/blocks.js";
import { spanChoice } from "../parts/controls.js";
import { nodeFilters, nodeSearch, noNodes } from "./nodes.js";

/**
 * @typedef {{from: number, to: number}} Period
 * @typedef {Period & {job: Tenant, top: number, height: number, number: number}} Bar
 * A job has several, numbered from 0, if the room that it gets is not in one piece.
 */

const ROW_HEIGHT = 72;
const ROW_PADDING = 8;
const LEAST_HEIGHT_FOR_TEXT = 14;
const PART_FOR_THE_PAST = 0.15;

const list = new LongList(ROW_HEIGHT, 10);

/**
 * Jobs that end last go on top, so that the room which promises wait for opens beneath them.
 * @param {TimelineRow} node
 * @returns {Bar[]}
 */
function barsOf(node) {
  const bars = node.jobs.map((job) => ({
    job,
    from: job.start || now(),
    to: job.end === null ? Number.MAX_SAFE_INTEGER : Math.max(job.end, now()),
    height: Math.max(part(job.cpusHere, node.cpus), part(job.gpusHere, node.gpus)),
  }));
  const running = bars.filter(({ job }) => job.phase === "running").sort((a, b) => b.to - a.to);
  const promised = bars
    .filter(({ job }) => job.phase === "waiting")
    .sort((a, b) => a.from - b.from);
  const ordered = [...running, ...promised];
  // A promise may begin a moment before the job that it waits for is due to end.
  const pieces = pack(
    ordered.map((bar) => ({
      ...bar,
      from: bar.job.phase === "running" ? -Infinity : Math.min(bar.from + MINUTE / 2, bar.to - 1),
    })),
  );
  return ordered.flatMap((bar, place) =>
    pieces[place].map((piece, number) => ({ ...bar, ...piece, number })),
  );
}

/** @param {Period} shown @param {number} time */
const across = ({ from, to }, time) => Math.max(0, Math.min(1, (time - from) / (to - from)));

/** @param {Period} shown @param {Period} period */
const stretch = (shown, { from, to }) => ({
  left: extent(across(shown, from)),
  width: extent(across(shown, to) - across(shown, from)),
});

/** @param {Period} shown @param {Bar} bar */
function barView(shown, bar) {
  const { job } = bar;
  const promised = job.phase === "waiting";
  const title = [
    `Job ${job.id} of ${job.user}: ${job.name}`,
    `${plural(job.cpusHere, "CPU")}${job.gpusHere > 0 ? ` and ${plural(job.gpusHere, "GPU")}` : ""} here`,
    `${promised ? "Promised to start" : "Started"} ${moment(bar.from)}, ${job.end === null ? "no limit" : `ends by ${moment(job.end)}`}`,
  ].join("\n");
  const style = {
    ...stretch(shown, bar),
    top: extent(bar.top),
    height: extent(bar.height),
    "--colour": userColour(job.user),
  };
  const roomy = bar.height * (ROW_HEIGHT - ROW_PADDING) >= LEAST_HEIGHT_FOR_TEXT;
  return h(
    "a.bar",
    {
      key: `${job.page}/${bar.number}`,
      class: promised && "promised",
      ...(bar.number > 0 && { tabindex: -1, "aria-hidden": true }),
      href: jobLink(job.page),
      title,
      "aria-label": title,
      style,
    },
    roomy && h("span", {}, job.name, h("small", {}, job.user)),
  );
}

/** @param {Period} shown @param {TimelineRow | undefined} node */
function nodeRow(shown, node) {
  if (!node) return h("div.lane");
  const isShown = (/** @type {Period} */ { from, to }) => from < shown.to && to > shown.from;
  const reserved = node.reservations.map(({ name, start, end }) => ({
    name,
    from: start,
    to: end || Infinity,
  }));
  return h(
    "div.lane",
    {},
    h(
      "a.lane-name",
      { href: nodeLink(node.name), title: node.health },
      swatch(healthColour(node.health), h("b", {}, node.name)),
      h(
        "small",
        {},
        node.gpus > 0 ? plural(node.gpus, "GPU") : plural(node.cpus, "CPU"),
        /down|drained|off/.test(node.health) && ` · ${node.health}`,
      ),
    ),
    h(
      "div.track",
      {},
      reserved
        .filter(isShown)
        .map((period) =>
          h(
            "div.reserved",
            { title: `Reservation ${period.name}`, style: stretch(shown, period) },
            period.name,
          ),
        ),
      barsOf(node)
        .filter(isShown)
        .map((bar) => barView(shown, bar)),
    ),
  );
}

/** @param {Period} shown */
function axis(shown) {
  const present = across(shown, now());
  const ticks = timeTicks(shown.from, shown.to, 12).map(({ time, label }) => {
    const place = across(shown, time);
    return h(
      "div.tick",
      { style: { left: extent(place) } },
      Math.abs(place - present) > 0.04 && place < 0.98 && h("span", {}, label),
    );
  });
  return h(
    "div.axis",
    { "aria-hidden": true },
    h("div", {}, ticks),
    h("div.now", { style: { left: extent(present) } }, h("span", {}, "Now")),
  );
}

/** @param {SignIn} who */
export function timelinePage(who) {
  const hours = spanChoice("hours", 6, [
    [1, "1 h"],
    [6, "6 h"],
    [24, "1 d"],
    [72, "3 d"],
    [336, "14 d"],
  ]);
  const from = now() - hours.value * HOUR * PART_FOR_THE_PAST;
  const shown = { from, to: from + hours.value * HOUR };
  list.show(JSON.stringify(nodeSearch()));
  /** @type {import("../lib/live.js").Live<Timeline>} */
  const feed = live("timeline", withQuery("timeline", { ...nodeSearch(), ...list.wanted }), 2000);
  const found = feed.data;
  const key = h(
    "div.legend",
    {},
    h("span.sample", {}, "Running, until its limit"),
    h("span.sample.promised", {}, "Promised"),
    h("span.sample.reservation", {}, "Reserved"),
  );
  return [
    heading("Timeline", hours.control),
    h("div.filters", {}, nodeFilters(found), key),
    !found
      ? placeholder(feed)
      : h(
          "div.card.sheet.timeline",
          arrowsAmong("a:not([aria-hidden])"),
          axis(shown),
          found.total === 0 && noNodes(who),
          list.view(found.total, (row) => nodeRow(shown, found.nodes[row - found.first]), {
            tabindex: -1,
          }),
        ),
  ];
}
