import { nodeLink, queueLink } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, duration, elapsed, moment, plural, roughly, size } from "../lib/format.js";
import { call, now } from "../lib/gateway.js";
import { live, refreshAll } from "../lib/live.js";
import { capitalised, card, facts, heading, placeholder, statePill } from "../parts/blocks.js";
import { openDialog } from "../parts/dialog.js";
import { whyCard } from "../parts/why.js";
import { efficiencyViews } from "./job-efficiency.js";
import { outputCard } from "./job-output.js";

/** @param {string} path @param {string} action */
async function act(path, action) {
  try {
    await call("POST", `${path}/${action}`);
  } catch (error) {
    const content = () => h("p", {}, capitalised(/** @type {Error} */ (error).message));
    // After the question has closed.
    requestAnimationFrame(() =>
      openDialog({ title: `Could not ${action} the job`, content, dismissal: "Close" }),
    );
  }
  refreshAll();
}

/** @param {string} path @param {Job} job */
function actions(path, job) {
  const holding = job.held ? "release" : "hold";
  const askToCancel = () =>
    openDialog({
      title: `Cancel job ${job.id}?`,
      content: () =>
        h(
          "p",
          {},
          h("bdi", {}, job.name),
          ` of ${job.user} will ${job.started ? "be stopped" : "leave the queue"}. This cannot be undone.`,
        ),
      dismissal: "Keep it",
      action: { label: "Cancel the job", run: () => act(path, "cancel") },
    });
  return h(
    "div.actions",
    {},
    (job.phase === "waiting" || job.held) &&
      h(
        "button.button",
        { "aria-keyshortcuts": "h", onclick: () => act(path, holding) },
        capitalised(holding),
      ),
    h("button.button.danger", { "aria-keyshortcuts": "c", onclick: askToCancel }, "Cancel"),
  );
}

/** @param {Job} job */
function detailsCard(job) {
  /** @param {string} filter @param {string} value */
  const link = (filter, value) => value && h("a", { href: queueLink({ [filter]: value }) }, value);
  const code = (/** @type {string} */ text) => text && h("code", {}, text);
  const ended = job.phase === "ended";
  const waited =
    job.start !== null &&
    (job.started
      ? `after ${roughly(job.start - job.submitted)}`
      : `in ${roughly(job.start - now())}`);
  const resources = [
    plural(job.nodeCount, "node"),
    plural(job.cpus, "CPU"),
    job.memory > 0 && size(job.memory),
    job.gres,
  ];
  return card(
    { title: "Details" },
    facts([
      ["User", link("user", job.user)],
      ["Account", link("account", job.account)],
      ["Partition", job.partition],
      ["QOS", job.qos],
      ["Priority", job.phase === "waiting" && count(job.priority)],
      ["Reason", job.reason !== "None" && job.reason],
      [job.started ? "Given" : "Asks for", resources.filter(Boolean).join(" · ")],
      [
        job.started ? "Nodes" : "Promised",
        job.nodes === job.firstNode
          ? job.nodes && h("a", { href: nodeLink(job.nodes) }, job.nodes)
          : job.nodes,
      ],
      ["Submitted", moment(job.submitted)],
      [
        job.started ? "Started" : "Starts",
        job.start !== null && `${moment(job.start)} (${waited})`,
      ],
      [ended ? "Ended" : "Ends by", job.end !== null && moment(job.end)],
      ["Time", job.started && duration(elapsed(job))],
      ["Time limit", duration(job.limit)],
      ["Exit code", job.exit],
      ["Requeued", job.attempt > 0 && plural(job.attempt, "time")],
      ["Reservation", job.reservation],
      ["Depends on", job.dependencies],
      ["Comment", job.comment],
      ["Command", code(job.command)],
      ["Folder", code(job.folder)],
      ["Output", code(job.output)],
      ["Errors", job.error !== job.output && code(job.error)],
    ]),
  );
}

const WHY_TITLES = {
  waiting: "Why it is waiting",
  running: "Where it stands",
  ended: "How it ended",
};

/** @param {string} name */
export function jobPage(name) {
  const path = `jobs/${encodeURIComponent(name)}`;
  /** @type {import("../lib/live.js").Live<Job>} */
  const feed = live(path, path, 1000);
  const job = feed.data;
  const parent = h("a.parent", { href: "#/queue" }, "Queue");
  if (!job) return [heading([parent, `Job ${name}`]), placeholder(feed)];
  // The state is in the path so that a change is explained at once.
  const why = live(
    `${path}/why`,
    `${path}/why?state=${job.state}-${job.reason}`,
    job.phase === "ended" ? 30000 : 5000,
  );
  const efficiency = job.started ? efficiencyViews(path, job) : null;
  return [
    heading(
      [parent, h("bdi", {}, job.name)],
      h("span.job-id", {}, `Job ${job.id}`),
      statePill(job.state),
      job.mayChange && actions(path, job),
    ),
    efficiency && efficiency.tiles,
    h(
      "div.beside-details",
      {},
      h(
        "div.pile",
        {},
        whyCard(WHY_TITLES[job.phase], why),
        job.started && outputCard(path, job),
        efficiency && efficiency.steps,
      ),
      detailsCard(job),
    ),
  ];
}
