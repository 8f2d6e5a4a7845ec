// How well a job uses what it was given, and its steps.
import { h } from "../lib/dom.js";
import { duration, elapsed, part, percent, plural, size, sizeOfBytes } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, meter, placeholder, remark, statePill, table, tile } from "../parts/blocks.js";

/** @param {string} label @param {number} used @param {string} colour @param {string} note */
const useTile = (label, used, colour, note) =>
  tile({ label, value: percent(used), bar: meter(used, colour), note });

/** @param {Job} job */
function timeTile(job) {
  const bar = meter(job.limit === null ? 0 : part(elapsed(job), job.limit), "var(--good)");
  return tile({
    label: "Time",
    value: duration(elapsed(job)),
    bar,
    note: job.limit === null ? "No limit" : `of ${duration(job.limit)}`,
  });
}

/** @param {Job} job @param {Efficiency} use */
function useTiles(job, use) {
  const memory = part(use.memoryBytes / 2 ** 20, use.memoryGiven);
  const gpu =
    use.gpuBusy === null
      ? tile({ label: "GPU efficiency", value: "–", bar: meter(0, ""), note: "Not measured" })
      : useTile(
          "GPU efficiency",
          part(use.gpuBusy, use.gpuGiven),
          "var(--gpu)",
          `of ${plural(use.gpus, "GPU")} · ${sizeOfBytes(use.gpuMemoryBytes)} at most`,
        );
  return [
    useTile(
      "CPU efficiency",
      part(use.cpuUsed, use.cpuGiven),
      "var(--cpu)",
      `${duration(use.cpuUsed)} of ${duration(use.cpuGiven)} CPU time`,
    ),
    useTile(
      "Memory efficiency",
      memory,
      "var(--memory)",
      `${sizeOfBytes(use.memoryBytes)} of ${size(use.memoryGiven)} ${job.phase === "ended" ? "at its peak" : "now"}`,
    ),
    use.gpus > 0 && gpu,
  ];
}

/** @param {Efficiency} use */
function stepsCard({ steps, stepCount, whole }) {
  const note =
    stepCount > steps.length
      ? `The latest ${steps.length} of ${stepCount}`
      : !whole && "Some could not be measured";
  return card(
    { title: "Steps", beside: note && remark(note) },
    table(steps, (step) => step.id, [
      { title: "Step", cell: (step) => step.id },
      { title: "Name", kind: "clipped", cell: (step) => step.name },
      { title: "State", cell: (step) => statePill(step.state) },
      { title: "Time", kind: "number", cell: (step) => duration(step.elapsed) },
      { title: "CPU time", kind: "number", cell: (step) => duration(step.cpuUsed) },
      { title: "Memory", kind: "number", cell: (step) => sizeOfBytes(step.memoryBytes) },
      { title: "Exit code", kind: "number", cell: (step) => step.exit },
    ]),
  );
}

/** @param {string} path @param {Job} job It has started. */
export function efficiencyViews(path, job) {
  /** @type {import("../lib/live.js").Live<Efficiency>} */
  const feed = live(
    `${path}/efficiency`,
    `${path}/efficiency`,
    job.phase === "ended" ? 30000 : 5000,
  );
  const use = feed.data;
  const why = job.mayChange
    ? "It could not all be measured now, and will be when it ends."
    : "While a job runs, only those who manage it see its efficiency.";
  const figures =
    use && use.whole
      ? useTiles(job, use)
      : h("div.tile.absent", {}, use ? remark(why) : placeholder(feed));
  return {
    tiles: h("div.tiles", {}, timeTile(job), figures),
    steps: use && use.steps.length > 0 && stepsCard(use),
  };
}
