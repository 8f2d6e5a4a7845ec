// The page and its filters are in the address, after the #, so that a view can be passed on.
import { redraw } from "./dom.js";
import { withQuery } from "./gateway.js";

/** "#/jobs/7?x=1" gives ["jobs", "7"]. */
export function route() {
  const words = location.hash.slice(2).split("?")[0].split("/");
  try {
    return words.map(decodeURIComponent);
  } catch (error) {
    return words;
  }
}

function settings() {
  return new URLSearchParams(location.hash.split("?")[1] || "");
}

/** @param {string} name */
export function setting(name, otherwise = "") {
  return settings().get(name) || otherwise;
}

/**
 * Adds nothing to the browser's history.
 * @param {Record<string, string>} changes
 */
export function choose(changes) {
  const all = { ...Object.fromEntries(settings()), ...changes };
  history.replaceState(null, "", withQuery(location.hash.split("?")[0] || "#/", all));
  redraw();
}

/** @param {string} name */
export const jobLink = (name) => `#/jobs/${encodeURIComponent(name)}`;
/** @param {string} name */
export const nodeLink = (name) => `#/nodes/${encodeURIComponent(name)}`;
/** @param {Record<string, string>} filters */
export const queueLink = (filters) => withQuery("#/queue", filters);
