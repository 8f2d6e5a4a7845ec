// The map of nodes: a card for each, with who has its CPUs and each of its GPUs.
import { choose, nodeLink, setting } from "../lib/address.js";
import { healthColour, HEALTHS, userColour } from "../lib/colours.js";
import { h } from "../lib/dom.js";
import { count, extent, part, percent, plural, sentence, size } from "../lib/format.js";
import { withQuery } from "../lib/gateway.js";
import { arrowsAmong } from "../lib/keys.js";
import { live } from "../lib/live.js";
import {
  heading,
  healthPill,
  labelledMeter,
  placeholder,
  remark,
  stack,
  swatch,
} from "../parts/blocks.js";
import { menu, searchBox } from "../parts/controls.js";

const CARDS_ON_A_PAGE = 96;

/** @param {Gpu} gpu */
function gpuCell(gpu) {
  const users = [...new Set(gpu.jobs.map((job) => job.user))];
  const owner =
    users.length > 1 ? `${users.length} users` : users[0] || (gpu.held ? "in use" : "free");
  const busy = gpu.held && gpu.busy !== null ? gpu.busy : null;
  const title = [
    `GPU ${gpu.number} ${gpu.model}`,
    gpu.fault,
    ...gpu.jobs.map((job) => `Job ${job.id} of ${job.user}: ${job.name}`),
    gpu.busy !== null && `${gpu.busy}% busy, ${size(gpu.usedMemory || 0)} used`,
  ];
  const style = {
    "--colour": users.length === 1 ? userColour(owner) : "var(--muted)",
    "--busy": extent((busy || 0) / 100),
  };
  return h(
    "span.gpu",
    {
      class: gpu.fault ? "faulty" : gpu.held && "held",
      title: title.filter(Boolean).join("\n"),
      style,
    },
    h("span", {}, gpu.fault && !gpu.held ? "faulty" : owner),
    h("b", {}, busy === null ? `#${gpu.number}` : `${busy}%`),
  );
}

/**
 * What is held by jobs that the viewer may not see is grey.
 * @param {NodeCard} node
 */
export function cpuStack({ users, cpus, heldCpus }) {
  const seen = users.reduce((sum, user) => sum + user.cpus, 0);
  const all = Math.max(cpus, seen);
  return stack([
    ...users.map((user) => ({
      part: user.cpus / all,
      colour: userColour(user.name),
      title: `${user.name}: ${user.cpus}`,
    })),
    { part: (heldCpus - seen) / all, colour: "var(--muted)" },
  ]);
}

/** @param {NodeCard} node */
function nodeCard(node) {
  const memory = part(node.heldMemory, node.memory);
  return h(
    "a.node",
    { key: node.name, href: nodeLink(node.name), class: node.health },
    h("header", { title: node.state }, h("strong", {}, node.name), healthPill(node.health)),
    h(
      "div.use",
      {},
      "CPUs",
      h("span.gauge", {}, cpuStack(node), h("span", {}, `${node.heldCpus}/${node.cpus}`)),
    ),
    h("div.use", {}, "Memory", labelledMeter(memory, "var(--muted)", percent(memory))),
    node.gpus.length > 0 && h("div.gpus", {}, node.gpus.map(gpuCell)),
    node.reason && h("p.reason", { title: node.reason }, node.reason),
  );
}

/**
 * Every node that was found, as a block of squares for each page.
 * @param {Nodes} found
 * @param {number} page
 */
function pageMap({ map, total }, page) {
  const [columns, pages] = [12, Math.ceil(total / CARDS_ON_A_PAGE)];
  const blocks = Array.from({ length: pages }, (_, each) => {
    const first = each * CARDS_ON_A_PAGE;
    const squares = HEALTHS.map(() => "");
    [...map.slice(first, first + CARDS_ON_A_PAGE)].forEach((digit, place) => {
      squares[Number(digit)] +=
        `M${(place % columns) * 5} ${Math.floor(place / columns) * 5}h4v4h-4z`;
    });
    const label = `Nodes ${first + 1} to ${Math.min(total, first + CARDS_ON_A_PAGE)}`;
    return h(
      "button",
      {
        title: label,
        "aria-label": label,
        "aria-pressed": each === page,
        onclick: () => choose({ page: String(each + 1) }),
      },
      h(
        "svg",
        { viewBox: "0 0 59 39" },
        HEALTHS.map((health, i) =>
          h("path", { d: squares[i], style: { fill: healthColour(health) } }),
        ),
      ),
    );
  });
  return h(
    "div.page-map",
    { role: "group", "aria-label": "Pages", ...arrowsAmong("button") },
    blocks,
  );
}

/** @param {Nodes} found */
function legend({ nodes }) {
  const users = [...new Set(nodes.flatMap((node) => node.users.map((user) => user.name)))].sort();
  return h(
    "div.legend",
    {},
    users.map((user) => swatch(userColour(user), user)),
  );
}

/** @param {Nodes} found */
function census({ map, total }) {
  const counts = HEALTHS.map((health, digit) => ({
    health,
    nodes: map.split(String(digit)).length - 1,
  }));
  const present = counts.filter(({ nodes }) => nodes > 0);
  return [
    remark(plural(total, "node")),
    h(
      "div.legend",
      {},
      present.map(({ health, nodes }) =>
        swatch(healthColour(health), sentence(health), h("b", {}, count(nodes))),
      ),
    ),
  ];
}

/**
 * The filters that the timeline has too.
 * @param {Portion | null} found
 */
export function nodeFilters(found) {
  return [
    searchBox("Search by name, feature, user or job"),
    menu("partition", "Any partition", found ? found.partitions : []),
    menu("health", "Any state", HEALTHS),
  ];
}

export const nodeSearch = () => ({
  q: setting("q"),
  partition: setting("partition"),
  health: setting("health"),
});

/** @param {SignIn} who */
export const noNodes = (who) =>
  remark(
    who.hidesNodes
      ? "No node matches, or this cluster does not show you its nodes."
      : "No node matches.",
  );

/** @param {SignIn} who */
export function nodesPage(who) {
  const page = Math.max(1, parseInt(setting("page"), 10) || 1) - 1;
  /** @type {import("../lib/live.js").Live<Nodes>} */
  const feed = live(
    "nodes",
    withQuery("nodes", { ...nodeSearch(), first: page * CARDS_ON_A_PAGE, count: CARDS_ON_A_PAGE }),
    1000,
  );
  const found = feed.data;
  /** @param {NodeCard[]} nodes */
  const cards = (nodes) => nodes.length > 0 && h("div.node-cards", {}, nodes.map(nodeCard));
  return [
    heading("Nodes", found && census(found)),
    h("div.filters", { key: "filters" }, nodeFilters(found), found && legend(found)),
    found && (found.total > CARDS_ON_A_PAGE || page > 0) && pageMap(found, page),
    !found ? placeholder(feed) : found.total === 0 && noNodes(who),
    found &&
      h(
        "div.node-map",
        arrowsAmong("a.node"),
        cards(found.nodes.filter((node) => node.gpus.length > 0)),
        cards(found.nodes.filter((node) => node.gpus.length === 0)),
      ),
  ];
}
