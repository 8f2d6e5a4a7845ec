import { jobLink } from "../lib/address.js";
import { userColour } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { count, moment, part, percent, size } from "../lib/format.js";
import { live } from "../lib/live.js";
import {
  card,
  facts,
  heading,
  healthPill,
  labelledMeter,
  meter,
  pill,
  placeholder,
  remark,
  statePill,
  swatch,
  table,
  tile,
} from "../parts/blocks.js";
import { whyCard } from "../parts/why.js";
import { cpuStack } from "./nodes.js";

/** @param {Gpu[]} gpus */
function gpusCard(gpus) {
  /** @param {JobName} job */
  const owner = (job) =>
    swatch(
      userColour(job.user),
      job.user,
      h("a", { href: jobLink(job.page), title: job.name }, job.id),
    );
  return card(
    { title: "GPUs" },
    table(gpus, (gpu) => String(gpu.number), [
      { title: "GPU", cell: (gpu) => `${gpu.number} · ${gpu.model || "unknown model"}` },
      {
        title: "Owner",
        kind: "wrapped",
        cell: (gpu) =>
          gpu.jobs.length > 0
            ? gpu.jobs.map(owner)
            : h("span.faint", {}, gpu.held ? "In use" : "Nobody"),
      },
      {
        title: "Busy",
        cell: ({ busy }) => busy !== null && labelledMeter(busy / 100, "var(--gpu)", `${busy}%`),
      },
      {
        title: "Memory",
        cell: ({ usedMemory, memory }) =>
          usedMemory !== null &&
          labelledMeter(part(usedMemory, memory), "var(--memory)", size(usedMemory)),
      },
      {
        title: "Health",
        cell: ({ fault }) =>
          fault
            ? h("span", { title: fault }, pill("Faulty", "var(--bad)"))
            : pill("Healthy", "var(--good)"),
      },
    ]),
  );
}

/** @param {Tenant[]} jobs */
function jobsCard(jobs) {
  const ordered = [...jobs].sort((a, b) => (a.start || 0) - (b.start || 0));
  const lines = table(ordered, (job) => job.page, [
    { title: "Job", cell: (job) => h("a", { href: jobLink(job.page) }, job.id) },
    { title: "Name", kind: "clipped", cell: (job) => job.name },
    { title: "State", cell: (job) => statePill(job.state) },
    { title: "User", cell: (job) => swatch(userColour(job.user), job.user) },
    { title: "CPUs", kind: "number", cell: (job) => count(job.cpusHere) },
    { title: "GPUs", kind: "number", cell: (job) => job.gpusHere > 0 && count(job.gpusHere) },
    { title: "Start", kind: "number", cell: (job) => job.start !== null && moment(job.start) },
    { title: "End by", kind: "number", cell: (job) => job.end !== null && moment(job.end) },
  ]);
  return card(
    { title: "Jobs that run here, or are promised to" },
    jobs.length > 0 ? lines : remark("None that you can see."),
  );
}

/** @param {string} name */
export function nodePage(name) {
  const path = `nodes/${encodeURIComponent(name)}`;
  /** @type {import("../lib/live.js").Live<NodeDetails>} */
  const feed = live(path, path, 1000);
  const node = feed.data;
  if (!node) return [heading(name), placeholder(feed)];
  const memory = part(node.heldMemory, node.memory);
  const details = facts([
    ["State", node.state],
    ["Reason", node.reason],
    ["Partitions", node.partitions.join(", ")],
    ["Features", node.features.join(", ")],
    ["Reservation", node.reservation],
    ["Booted", node.booted !== null && moment(node.booted)],
    ["Comment", node.comment],
  ]);
  return [
    heading([h("a.parent", { href: "#/nodes" }, "Nodes"), name], healthPill(node.health)),
    h(
      "div.tiles",
      {},
      tile({
        label: "CPUs allocated",
        value: percent(part(node.heldCpus, node.cpus)),
        bar: cpuStack(node),
        note: `${node.heldCpus} of ${node.cpus}`,
      }),
      tile({
        label: "Memory allocated",
        value: percent(memory),
        bar: meter(memory, "var(--memory)"),
        note: `${size(node.heldMemory)} of ${size(node.memory)}`,
      }),
      tile({
        label: "Load",
        value: node.load.toFixed(2),
        bar: meter(part(node.load, node.cpus), "var(--cpu)"),
        note: "The host's load average",
      }),
    ),
    h(
      "div.beside-details",
      {},
      h(
        "div.pile",
        {},
        node.gpus.length > 0 && gpusCard(node.gpus),
        whyCard("Where it stands", live(`${path}/why`, `${path}/why`, 5000)),
        jobsCard(node.jobs),
      ),
      card({ title: "Details" }, details),
    ),
  ];
}
