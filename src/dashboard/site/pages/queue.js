import { choose, jobLink, setting } from "../lib/address.js";
import { h, redraw, remembering } from "../lib/dom.js";
import { count, duration, elapsed, part, plural, roughly } from "../lib/format.js";
import { now, withQuery } from "../lib/gateway.js";
import { live } from "../lib/live.js";
import { LongList } from "../lib/long-list.js";
import { heading, meter, placeholder, remark, statePill } from "../parts/blocks.js";
import { menu, searchBox, segments } from "../parts/controls.js";

const ACTIVE = "running,waiting";

const list = new LongList(36, 50);
let selected = 0;

/** @param {JobLine} job */
function timeCell(job) {
  if (job.phase === "waiting") {
    const asked = job.limit === null ? "has no limit" : `asks for ${roughly(job.limit)}`;
    const told = job.start === null ? asked : `starts in ${roughly(job.start - now())}`;
    return h("span.faint", { title: `It ${asked}` }, told);
  }
  const runs = job.phase === "running";
  return h(
    "span.gauge",
    { title: `Limit: ${duration(job.limit)}` },
    runs && meter(job.limit === null ? 0 : part(elapsed(job), job.limit), "var(--good)"),
    h("span", {}, job.start === null ? "" : duration(elapsed(job))),
  );
}

/**
 * @type {{sort: string, title: string, kind?: string, cell: (job: JobLine) => import("../lib/dom.js").Child}[]}
 */
const COLUMNS = [
  {
    sort: "id",
    title: "Job",
    cell: (job) => h("a", { href: jobLink(job.page), tabindex: -1, title: job.id }, job.id),
  },
  {
    sort: "name",
    title: "Name",
    kind: "name",
    cell: (job) => h("span", { title: job.name }, job.name),
  },
  { sort: "state", title: "State", cell: (job) => statePill(job.state) },
  { sort: "user", title: "User", cell: (job) => job.user },
  { sort: "account", title: "Account", kind: "spare", cell: (job) => job.account },
  { sort: "partition", title: "Partition", kind: "spare", cell: (job) => job.partition },
  { sort: "cpus", title: "CPUs", kind: "number", cell: (job) => count(job.cpus) },
  {
    sort: "gpus",
    title: "GPUs",
    kind: "number",
    cell: (job) => (job.gpus > 0 ? count(job.gpus) : ""),
  },
  {
    sort: "priority",
    title: "Priority",
    kind: "number spare",
    cell: (job) =>
      job.phase !== "ended" &&
      h("span", { class: job.phase === "running" && "faint" }, count(job.priority)),
  },
  { sort: "time", title: "Time", kind: "number", cell: timeCell },
  {
    sort: "place",
    title: "Nodes or reason",
    cell: (job) =>
      h("span", { class: job.phase === "waiting" && "faint", title: job.place }, job.place),
  },
];

const cellsOf = remembering((/** @type {JobLine} */ job) =>
  COLUMNS.map(({ kind, cell }) => h("div", { role: "gridcell", class: kind }, cell(job))),
);

function titleRow() {
  const sort = setting("sort");
  const titles = COLUMNS.map((column) => {
    const [up, down] = [column.sort, `-${column.sort}`];
    const order = { [up]: "ascending", [down]: "descending" }[sort];
    const onclick = () => choose({ sort: !order ? up : sort === up ? down : "" });
    return h(
      "div",
      { role: "columnheader", class: column.kind, "aria-sort": order },
      h("button", { onclick }, column.title),
    );
  });
  return h("div.job-row.titles", { role: "row", "aria-rowindex": 1 }, titles);
}

/** @param {Queue} queue @param {number} row */
function jobRow(queue, row) {
  const job = queue.jobs[row - queue.first];
  const props = {
    id: `row-${row}`,
    role: "row",
    "aria-rowindex": row + 2,
    "aria-selected": row === selected,
  };
  if (!job) return h("div.job-row.coming", props);
  const onclick = (/** @type {any} */ event) => {
    selected = row;
    if (!event.target.closest("a") && !String(getSelection())) location.hash = jobLink(job.page);
  };
  return h("div.job-row", { ...props, onclick }, cellsOf(job));
}

/** @param {Queue} queue @param {KeyboardEvent} event */
function followKey(queue, event) {
  const job = queue.jobs[selected - queue.first];
  if (event.key === "Enter" && job) location.hash = jobLink(job.page);
  const page = Math.max(1, list.rowsInView - 1);
  const move = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: page,
    PageUp: -page,
    Home: -Infinity,
    End: Infinity,
  }[event.key];
  if (!move) return;
  event.preventDefault();
  selected = Math.max(0, Math.min(queue.total - 1, selected + move));
  list.reveal(selected);
}

/** @param {Queue} queue */
function grid(queue) {
  selected = Math.max(0, Math.min(queue.total - 1, selected));
  const rows = list.view(queue.total, (row) => jobRow(queue, row), {
    role: "rowgroup",
    tabindex: 0,
    "aria-label": "Jobs",
    "aria-activedescendant": `row-${selected}`,
    onkeydown: (/** @type {KeyboardEvent} */ event) => followKey(queue, event),
  });
  return h(
    "div.card.sheet",
    { role: "grid", "aria-rowcount": queue.total + 1 },
    titleRow(),
    queue.total === 0 && remark("No job matches."),
    rows,
  );
}

/** @param {Queue | null} queue @param {SignIn} who */
function filters(queue, who) {
  const { running, waiting, ended } = queue ? queue.counts : { running: 0, waiting: 0, ended: 0 };
  /** @param {string} label @param {number} jobs */
  const counted = (label, jobs) => [label, h("small", {}, count(jobs))];
  const mine = setting("user") === who.user;
  const enterList = () => {
    if (list.element) list.element.focus();
    redraw();
  };
  return h(
    "div.filters",
    {},
    searchBox("Search by id, name, node or reason", enterList),
    segments("phases", ACTIVE, [
      [ACTIVE, counted("Active", running + waiting)],
      ["running", counted("Running", running)],
      ["waiting", counted("Waiting", waiting)],
      ["ended", counted("Ended", ended)],
    ]),
    menu("partition", "Any partition", queue ? queue.partitions : []),
    menu("account", "Any account", queue ? queue.accounts : []),
    menu("user", "Any user", queue ? queue.users : []),
    h(
      "button.button",
      { "aria-pressed": mine, onclick: () => choose({ user: mine ? "" : who.user }) },
      "Mine",
    ),
  );
}

/** @param {SignIn} who */
export function queuePage(who) {
  const search = {
    ...Object.fromEntries(
      ["q", "user", "account", "partition", "sort"].map((name) => [name, setting(name)]),
    ),
    phases: setting("phases", ACTIVE),
  };
  if (list.show(JSON.stringify(search))) selected = 0;
  /** @type {import("../lib/live.js").Live<Queue>} */
  const feed = live("queue", withQuery("queue", { ...search, ...list.wanted }), 1000);
  const queue = feed.data;
  return [
    heading(
      "Queue",
      queue && remark(plural(queue.total, "line"), who.hidesJobs && ", without others' jobs"),
    ),
    filters(queue, who),
    queue ? grid(queue) : placeholder(feed),
  ];
}
