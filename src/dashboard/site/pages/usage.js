// Usage and fair share, down the tree of accounts.
import { queueLink } from "../lib/address.js";
import { paletteColour } from "../lib/colours.js";
import { h, redraw } from "../lib/dom.js";
import { count, extent, figure, part, percent } from "../lib/format.js";
import { withQuery } from "../lib/gateway.js";
import { live } from "../lib/live.js";
import {
  capitalised,
  card,
  heading,
  labelledMeter,
  placeholder,
  remark,
  stack,
  swatch,
  table,
} from "../parts/blocks.js";
import { spanChoice } from "../parts/controls.js";
import { icon } from "../parts/icons.js";

/**
 * An account, or one of its users.
 * @typedef {Holder & Counts & {cpuSeconds: number, gpuSeconds: number, depth: number, share: Share | null, children: Branch[]}} Branch
 */

const ROOT = "root";
const MAX_LINES_UNFOLDED = 60;
const MAX_SLICES = 8;

/**
 * What the reader has folded or unfolded.
 * @type {Map<string, boolean>}
 */
const unfolded = new Map();

/**
 * Joins shares, usage and jobs, any of which may lack a holder that another has.
 * @param {Usage} usage
 */
function growTree(usage) {
  /** @type {Map<string, Branch>} */
  const branches = new Map();
  /**
   * @param {Holder} holder
   * @param {string} above The parent of an account that is new.
   * @returns {Branch}
   */
  const find = ({ account, user }, above = ROOT) => {
    const key = JSON.stringify([account || ROOT, user]);
    const known = branches.get(key);
    if (known) return known;
    const isRoot = !user && (account || ROOT) === ROOT;
    const parent = isRoot ? null : find({ account: user ? account : above, user: "" });
    const depth = parent ? parent.depth + 1 : -1;
    const branch = {
      account,
      user,
      depth,
      share: null,
      children: [],
      running: 0,
      waiting: 0,
      cpuSeconds: 0,
      gpuSeconds: 0,
    };
    if (parent) parent.children.push(branch);
    branches.set(key, branch);
    return branch;
  };
  /**
   * @template {Holder & {depth: number}} Row
   * @param {Row[]} rows
   * @param {(branch: Branch, row: Row) => void} fill
   */
  const walk = (rows, fill) => {
    /** @type {string[]} */
    const path = [];
    for (const row of rows) {
      if (!row.user) path[row.depth] = row.account;
      fill(find(row, path[row.depth - 1]), row);
    }
  };
  walk(usage.shares, (branch, row) => Object.assign(branch, { share: branch.share || row }));
  walk(usage.used, (branch, { cpuSeconds, gpuSeconds }) =>
    Object.assign(branch, { cpuSeconds, gpuSeconds }),
  );
  for (const row of usage.jobs)
    Object.assign(find(row), { running: row.running, waiting: row.waiting });
  const root = find({ account: ROOT, user: "" });
  sumUp(root);
  return { root, size: branches.size };
}

/** @param {Branch} branch */
function sumUp(branch) {
  if (branch.user) return;
  branch.children.forEach(sumUp);
  for (const key of /** @type {const} */ (["running", "waiting", "cpuSeconds", "gpuSeconds"])) {
    branch[key] = branch.children.reduce((sum, child) => sum + child[key], 0);
  }
}

/** @param {string} title @param {Branch} root @param {"cpuSeconds" | "gpuSeconds"} key */
function splitCard(title, root, key) {
  const slices = root.children
    .map((branch, place) => ({
      name: branch.user || branch.account,
      seconds: branch[key],
      colour: paletteColour(place),
    }))
    .filter(({ seconds }) => seconds > 0)
    .sort((a, b) => b.seconds - a.seconds);
  const rest = slices.splice(MAX_SLICES).reduce((sum, { seconds }) => sum + seconds, 0);
  if (rest > 0) slices.push({ name: "Others", seconds: rest, colour: "var(--muted)" });
  return card(
    { title, kind: "split" },
    h("strong", {}, figure(root[key] / 3600), h("small", {}, " hours")),
    stack(
      slices.map(({ name, seconds, colour }) => ({
        part: part(seconds, root[key]),
        colour,
        title: name,
      })),
    ),
    h(
      "div.legend",
      {},
      slices.map(({ name, seconds, colour }) =>
        swatch(colour, name, h("b", {}, percent(part(seconds, root[key])))),
      ),
    ),
  );
}

/** @param {Branch} branch @param {boolean} open */
function nameCell({ account, user, depth, children }, open) {
  const onclick = () => {
    unfolded.set(account, !open);
    redraw();
  };
  return h(
    "span.branch",
    { style: { "--depth": depth } },
    children.length > 0
      ? h(
          "button.tool",
          { "aria-expanded": open, "aria-label": `Within ${account}`, onclick },
          icon("unfold"),
        )
      : h("span.tool"),
    h(
      "a",
      { class: user ? "user" : "account", href: queueLink(user ? { user } : { account }) },
      user || account,
    ),
  );
}

/** @param {Branch} branch */
function balanceCell({ share }) {
  if (!share) return "";
  const colour = share.taken > share.entitled + 0.005 ? "var(--warn)" : "var(--accent)";
  return h(
    "span.balance",
    { style: { "--mark": extent(Math.min(1, share.entitled)) } },
    labelledMeter(
      Math.min(1, share.taken),
      colour,
      `${percent(share.taken)} of ${percent(share.entitled)}`,
    ),
  );
}

/** @param {Branch} root @param {boolean} openAtFirst */
function treeCard(root, openAtFirst) {
  const isOpen = (/** @type {Branch} */ { account }) =>
    unfolded.has(account) ? unfolded.get(account) === true : openAtFirst;
  /** @param {Branch} branch @returns {Branch[]} */
  const beneath = (branch) =>
    branch.children.flatMap((child) => [child, ...(isOpen(child) ? beneath(child) : [])]);
  const lines = beneath(root);
  return card(
    {
      title: "Fair share",
      beside: remark(
        "Recent use against the mark of what is due. A higher factor starts jobs sooner.",
      ),
    },
    lines.length === 0
      ? remark("There are no accounts that you can see, and nothing has run.")
      : table(lines, (row) => `${row.account}/${row.user}`, [
          { title: "Account or user", cell: (row) => nameCell(row, isOpen(row)) },
          {
            title: "Shares",
            kind: "number",
            cell: ({ share }) => share && (share.shares === null ? "parent" : count(share.shares)),
          },
          { title: "Used, of what is due", cell: balanceCell },
          {
            title: "Factor",
            cell: ({ share }) =>
              share &&
              share.fairShare !== null &&
              labelledMeter(share.fairShare, "var(--good)", share.fairShare.toFixed(2)),
          },
          { title: "CPU hours", kind: "number", cell: (row) => figure(row.cpuSeconds / 3600) },
          root.gpuSeconds > 0 && {
            title: "GPU hours",
            kind: "number",
            cell: (row) => figure(row.gpuSeconds / 3600),
          },
          { title: "Running", kind: "number", cell: (row) => count(row.running) },
          { title: "Waiting", kind: "number", cell: (row) => count(row.waiting) },
        ]),
  );
}

export function usagePage() {
  const days = spanChoice("days", 7, [
    [1, "1 d"],
    [7, "7 d"],
    [30, "30 d"],
    [365, "1 y"],
  ]);
  /** @type {import("../lib/live.js").Live<Usage>} */
  const feed = live("usage", withQuery("usage", { days: days.value }), 5000);
  const top = heading("Usage", days.control);
  if (!feed.data) return [top, placeholder(feed)];
  const { root, size } = growTree(feed.data);
  return [
    top,
    feed.data.problem
      ? remark(`Hours are missing. ${capitalised(feed.data.problem)}`)
      : h(
          "div.columns",
          {},
          splitCard("CPU time", root, "cpuSeconds"),
          root.gpuSeconds > 0 && splitCard("GPU time", root, "gpuSeconds"),
        ),
    treeCard(root, size <= MAX_LINES_UNFOLDED),
  ];
}
