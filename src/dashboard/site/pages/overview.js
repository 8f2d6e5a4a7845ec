import { queueLink } from "../lib/address.js";
import { healthColour, HEALTHS, userColour } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { count, figure, MINUTE, part, percent, plural, roughly, size } from "../lib/format.js";
import { now, withQuery } from "../lib/gateway.js";
import { live } from "../lib/live.js";
import {
  card,
  heading,
  labelledMeter,
  meter,
  pill,
  placeholder,
  remark,
  stack,
  swatch,
  table,
  tile,
} from "../parts/blocks.js";
import { spanChoice } from "../parts/controls.js";
import { plotCard } from "../parts/plot.js";

const MAX_REASONS = 8;

/** @param {Capacity} capacity */
const nodeCount = ({ nodes }) => HEALTHS.reduce((sum, health) => sum + nodes[health], 0);

/** @param {Overview} cluster */
function capacityTiles(cluster) {
  const { cpus, heldCpus, gpus, heldGpus, faultyGpus, gpuBusy, memory, heldMemory, nodes } =
    cluster;
  /** @param {string} label @param {number} held @param {string} colour @param {string} note */
  const use = (label, held, colour, note) =>
    tile({ label, value: percent(held), bar: meter(held, colour), note });
  const gpuNotes = [`${count(heldGpus)} of ${count(gpus)}`];
  if (gpuBusy !== null) gpuNotes.push(`${gpuBusy}% busy`);
  const all = nodeCount(cluster);
  const troubles = [
    nodes.down && `${count(nodes.down)} down`,
    nodes.drained && `${count(nodes.drained)} drained`,
    nodes.off && `${count(nodes.off)} off`,
    faultyGpus && plural(faultyGpus, "bad GPU"),
  ].filter(Boolean);
  return [
    use(
      "CPUs allocated",
      part(heldCpus, cpus),
      "var(--cpu)",
      `${count(heldCpus)} of ${count(cpus)}`,
    ),
    gpus > 0 && use("GPUs allocated", part(heldGpus, gpus), "var(--gpu)", gpuNotes.join(" · ")),
    use(
      "Memory allocated",
      part(heldMemory, memory),
      "var(--memory)",
      `${size(heldMemory)} of ${size(memory)}`,
    ),
    tile({
      label: "Nodes in service",
      href: "#/nodes",
      value: [count(nodes.idle + nodes.mixed + nodes.full), h("small", {}, ` of ${count(all)}`)],
      bar: stack(
        HEALTHS.map((health) => ({
          part: part(nodes[health], all),
          colour: healthColour(health),
          title: `${nodes[health]} ${health}`,
        })),
      ),
      note: troubles.join(" · ") || "All are well",
    }),
  ];
}

/** @param {Overview} cluster */
function jobTiles({ running, waiting, waitingSince }) {
  const all = running + waiting;
  return [
    tile({
      label: "Running jobs",
      href: queueLink({ phases: "running" }),
      value: count(running),
      bar: meter(part(running, all), "var(--good)"),
      note: `of ${count(all)} in the queue`,
    }),
    tile({
      label: "Waiting jobs",
      href: queueLink({ phases: "waiting" }),
      value: count(waiting),
      bar: meter(part(waiting, all), "var(--warn)"),
      note:
        waitingSince === null
          ? "None is ready to start"
          : `Longest wait ${roughly(now() - waitingSince)}`,
    }),
  ];
}

/** @param {Overview} cluster @param {TrendPoint[]} all @param {number} span */
function plots(cluster, all, span) {
  const to = now();
  const points = all.filter((point) => point.time >= to - span);
  // A controller that has just started has little to show, which then gets the whole width.
  const from = Math.min(to - MINUTE, points.length > 0 ? points[0].time : to);
  /** @param {string} name @param {string} colour @param {keyof TrendPoint} key */
  const series = (name, colour, key) => ({
    name,
    colour: `var(--${colour})`,
    of: (/** @type {TrendPoint} */ point) => point[key],
  });
  const uses = [
    series("CPUs", "cpu", "cpus"),
    series("GPUs", "gpu", "gpus"),
    series("Memory", "memory", "memory"),
  ];
  if (cluster.gpus === 0) uses.splice(1, 1);
  const jobs = [series("Running", "good", "running"), series("Waiting", "warn", "waiting")];
  return [
    cluster.cpus > 0 &&
      plotCard({ title: "Use", series: uses, points, from, to, top: 1, spell: percent }),
    plotCard({ title: "Queue depth", series: jobs, points, from, to, spell: figure }),
  ];
}

/** @param {PartitionLine[]} partitions */
function partitionsCard(partitions) {
  /** @param {number} held @param {number} all @param {string} colour */
  const use = (held, all, colour) =>
    all > 0 ? labelledMeter(part(held, all), colour, percent(part(held, all))) : "";
  return card(
    { title: "Partitions", kind: "broad" },
    table(partitions, ({ name }) => name, [
      {
        title: "Name",
        cell: ({ name, state }) => [
          h("a", { href: queueLink({ partition: name }) }, name),
          state !== "up" && [" ", pill(state, "var(--bad)")],
        ],
      },
      { title: "Nodes", kind: "number", cell: (row) => count(nodeCount(row)) },
      { title: "CPUs", cell: (row) => use(row.heldCpus, row.cpus, "var(--cpu)") },
      partitions.some((row) => row.gpus > 0) && {
        title: "GPUs",
        cell: (row) => use(row.heldGpus, row.gpus, "var(--gpu)"),
      },
      { title: "Running", kind: "number", cell: (row) => count(row.running) },
      { title: "Waiting", kind: "number", cell: (row) => count(row.waiting) },
      {
        title: "Limit",
        kind: "number",
        cell: ({ limit }) => (limit === null ? "none" : roughly(limit)),
      },
    ]),
  );
}

/** @param {Overview} cluster */
function reasonsCard({ reasons, waiting }) {
  const commonest = [...reasons].sort((a, b) => b.jobs - a.jobs).slice(0, MAX_REASONS);
  const lines = table(commonest, ({ name }) => name, [
    {
      title: "Reason",
      kind: "clipped",
      cell: ({ name }) =>
        h("a", { href: queueLink({ phases: "waiting", q: name }), title: name }, name),
    },
    {
      title: "Jobs",
      kind: "number",
      cell: ({ jobs }) => labelledMeter(part(jobs, waiting), "var(--warn)", count(jobs)),
    },
  ]);
  return card({ title: "Why jobs wait" }, waiting > 0 ? lines : remark("No job is waiting."));
}

/** @param {Overview} cluster */
function usersCard({ users, gpus }) {
  const lines = table(users, ({ name }) => name, [
    {
      title: "User",
      kind: "clipped",
      cell: ({ name }) =>
        swatch(userColour(name), h("a", { href: queueLink({ user: name }) }, name)),
    },
    { title: "CPUs", kind: "number", cell: (user) => count(user.cpus) },
    gpus > 0 && { title: "GPUs", kind: "number", cell: (user) => count(user.gpus) },
    { title: "Waiting", kind: "number", cell: (user) => count(user.waiting) },
  ]);
  return card({ title: "Busiest users" }, users.length > 0 ? lines : remark("Nobody has a job."));
}

/** @param {SignIn} who */
export function overviewPage(who) {
  const minutes = spanChoice("minutes", 60, [
    [10, "10 min"],
    [60, "1 h"],
    [360, "6 h"],
    [1440, "1 d"],
    [10080, "7 d"],
  ]);
  /** @type {import("../lib/live.js").Live<Overview>} */
  const feed = live("overview", "overview", 1000);
  /** @type {import("../lib/live.js").Live<Trend>} */
  const trend = live("trend", withQuery("trend", { minutes: minutes.value }), 2500);
  const cluster = feed.data;
  const top = heading(
    "Overview",
    who.hidesJobs && remark("Apart from the plots, others' jobs are not counted."),
    minutes.control,
  );
  if (!cluster) return [top, placeholder(feed)];
  return [
    top,
    h("div.tiles", {}, cluster.cpus > 0 && capacityTiles(cluster), jobTiles(cluster)),
    h(
      "div.columns",
      {},
      plots(cluster, trend.data ? trend.data.points : [], minutes.value * MINUTE),
    ),
    h(
      "div.columns.thirds",
      {},
      cluster.partitions.length > 0 && partitionsCard(cluster.partitions),
      reasonsCard(cluster),
      usersCard(cluster),
    ),
  ];
}
