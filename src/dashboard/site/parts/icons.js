import { h } from "../lib/dom.js";

const PATHS = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  nodes: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  queue: "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5",
  timeline: "M4 6h9M8 12h12M6 18h9",
  usage: "M11 5a8 8 0 1 0 8 8h-8zM15 3.5a7 7 0 0 1 5.5 5.5H15z",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  dark: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5z",
  light:
    "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5 19 19M5 19l1.5-1.5M17.5 6.5 19 5",
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H10",
  unfold: "M9 6l6 6-6 6",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
