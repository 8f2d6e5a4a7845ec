// The keyboard: shortcuts, and arrow keys among many like things.

/**
 * A key presses or focuses the element whose aria-keyshortcuts names it.
 * @param {KeyboardEvent} event
 */
export function followShortcut(event) {
  const typing =
    event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (
    typing ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    document.querySelector("dialog[open]")
  )
    return;
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  if (target instanceof HTMLInputElement) {
    target.focus();
    target.select();
  } else {
    target.click();
  }
}

/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {HTMLElement} from @param {HTMLElement[]} items @param {[number, number]} direction */
function nearest(from, items, [right, down]) {
  const origin = from.getBoundingClientRect();
  let [best, least] = [from, Infinity];
  for (const item of items) {
    const box = item.getBoundingClientRect();
    const [x, y] = [box.left - origin.left, box.top - origin.top];
    const ahead = x * right + y * down;
    // Going up or down takes the very next line, so that every item can be reached.
    const distance = down ? ahead * 1000 + Math.abs(x) : ahead + Math.abs(y) * 4;
    if (ahead > 0.5 && distance < least) [best, least] = [item, distance];
  }
  return best;
}

/**
 * Props for a container whose items are one stop for Tab, and are reached with the arrow keys.
 * @param {string} selector Of the items.
 */
export function arrowsAmong(selector) {
  /** @param {any} container @returns {HTMLElement[]} */
  const itemsOf = (container) => [...container.querySelectorAll(selector)];
  /** @param {any} container */
  const keepOneStop = (container) => {
    const items = itemsOf(container);
    const stop =
      items.find((item) => item === document.activeElement) ||
      items.find((item) => item.getAttribute("tabindex") === "0") ||
      items[0];
    for (const item of items) item.tabIndex = item === stop ? 0 : -1;
  };
  return {
    after: keepOneStop,
    /** @param {KeyboardEvent} event */
    onkeydown(event) {
      const from = event.target;
      if (
        !(from instanceof HTMLElement) ||
        !from.matches(selector) ||
        event.altKey ||
        !DIRECTIONS[event.key]
      )
        return;
      event.preventDefault();
      nearest(from, itemsOf(event.currentTarget), DIRECTIONS[event.key]).focus();
      keepOneStop(event.currentTarget);
    },
  };
}
