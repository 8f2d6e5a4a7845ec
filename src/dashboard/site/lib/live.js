// Data that stays up to date for as long as each drawing asks for it, and the tab can be seen.
// The gateway answers from what all its viewers share, so asking often costs the controller nothing.
import { redraw } from "./dom.js";
import { call, Refusal } from "./gateway.js";

/**
 * `data` stays while a new path is being fetched, and while the gateway is out of reach.
 * @template T
 * @typedef {{data: T | null, refusal: Refusal | null}} Live
 */

/**
 * For answers that add to one another.
 * @typedef {{query: (data: any) => string, add: (data: any, more: any) => any}} Sequel
 */

class Feed {
  constructor() {
    this.path = "";
    this.every = 0;
    /** @type {Sequel | undefined} */
    this.sequel = undefined;
    /** @type {any} */
    this.data = null;
    /** @type {Refusal | null} */
    this.refusal = null;
    this.wanted = true;
    this.dropped = false;
    this.busy = false;
    this.outdated = false;
    this.timer = 0;
  }

  async fetch() {
    clearTimeout(this.timer);
    this.outdated = this.busy;
    if (this.busy || this.dropped) return;
    this.busy = true;
    try {
      const fresh = await call(
        "GET",
        this.path + (this.sequel ? this.sequel.query(this.data) : ""),
      );
      this.data = this.sequel ? this.sequel.add(this.data, fresh) : fresh;
      this.refusal = null;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusal = error;
      if (!isOutage(error)) this.data = null;
    } finally {
      this.busy = false;
    }
    redraw();
    if (this.outdated) this.fetch();
    else this.timer = setTimeout(() => document.hidden || this.fetch(), this.every);
  }
}

/** @type {Map<string, Feed>} */
const feeds = new Map();

/** @param {Refusal} refusal */
function isOutage(refusal) {
  return refusal.status === 0 || refusal.status >= 500;
}

/**
 * @param {string} name Of the place on the page that shows it.
 * @param {string} path
 * @param {number} every Milliseconds.
 * @param {Sequel} [sequel]
 * @returns {Live<any>}
 */
export function live(name, path, every, sequel) {
  const feed = feeds.get(name) || new Feed();
  feeds.set(name, feed);
  const changed = feed.path !== path || feed.every !== every;
  Object.assign(feed, { path, every, sequel, wanted: true });
  if (changed) feed.fetch();
  return feed;
}

/** After each drawing. */
export function dropUnwanted() {
  for (const [name, feed] of feeds) {
    feed.dropped = !feed.wanted;
    feed.wanted = false;
    if (feed.dropped) feeds.delete(name);
  }
}

export function refreshAll() {
  for (const feed of feeds.values()) feed.fetch();
}

/** Why the page is not up to date, if it is not. */
export function outage() {
  for (const { refusal } of feeds.values()) {
    if (refusal && isOutage(refusal)) return refusal.message;
  }
  return "";
}

export function isSignedOut() {
  return [...feeds.values()].some(({ refusal }) => refusal !== null && refusal.status === 401);
}

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
