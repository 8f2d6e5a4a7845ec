// Which colour stands for what. The colours themselves are in style/theme.css.

const PALETTE_SIZE = 10;

/**
 * In the gateway's order.
 * @type {Health[]}
 */
export const HEALTHS = ["idle", "mixed", "full", "drained", "down", "off"];

/** @param {number} place */
export const paletteColour = (place) => `var(--series-${place % PALETTE_SIZE})`;

/** @type {Map<string, string>} */
const userColours = new Map();

/**
 * Given out in turn, since a hash would soon give two users the same.
 * @param {string} user
 */
export function userColour(user) {
  const colour = userColours.get(user) || paletteColour(userColours.size);
  userColours.set(user, colour);
  return colour;
}

/** @type {Record<string, string>} */
const STATE_TONES = {
  RUNNING: "good",
  COMPLETING: "good",
  CONFIGURING: "good",
  PENDING: "warn",
  SUSPENDED: "warn",
  STOPPED: "warn",
  SPECIAL_EXIT: "warn",
  RESV_DEL_HOLD: "warn",
  COMPLETED: "accent",
  CANCELLED: "muted",
  REQUEUED: "muted",
  PREEMPTED: "muted",
};

/** @param {string} state */
export const stateColour = (state) => `var(--${STATE_TONES[state] || "bad"})`;

/** @param {Health} health */
export const healthColour = (health) => `var(--node-${health})`;
