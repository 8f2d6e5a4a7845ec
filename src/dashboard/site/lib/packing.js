// Shares the height of a node's row among its jobs, so that none hides another.

/**
 * @typedef {{from: number, to: number, height: number}} Need Heights are parts of the row's.
 * @typedef {{top: number, height: number}} Piece
 */

const HAIR = 1e-6;

/** @param {Piece[]} taken @returns {Piece[]} The last has no end. */
function gapsAmong(taken) {
  const gaps = [];
  let top = 0;
  for (const piece of taken.sort((a, b) => a.top - b.top)) {
    if (piece.top > top + HAIR) gaps.push({ top, height: piece.top - top });
    top = Math.max(top, piece.top + piece.height);
  }
  return [...gaps, { top, height: Infinity }];
}

/**
 * In one piece if the row has room for that.
 * @param {Piece[]} gaps
 * @param {number} height
 */
function fill(gaps, height) {
  const whole = gaps.find((gap) => gap.height > height - HAIR && gap.top + height < 1 + HAIR);
  if (whole) return [{ top: whole.top, height }];
  const pieces = [];
  let left = height;
  for (const gap of gaps) {
    if (left < HAIR) break;
    pieces.push({ top: gap.top, height: Math.min(left, gap.height) });
    left -= gap.height;
  }
  return pieces.sort((a, b) => b.height - a.height);
}

/**
 * @param {Need[]} needs In the order in which they get room, which should be that of their starts.
 * @returns {Piece[][]} Those of each, the tallest first.
 */
export function pack(needs) {
  /** @type {Piece[][]} */
  const placed = [];
  for (const { from, to, height } of needs) {
    const beside = placed.filter((_, other) => needs[other].from < to && from < needs[other].to);
    placed.push(fill(gapsAmong(beside.flat()), height));
  }
  // One job may have most of the CPUs and another most of the GPUs.
  const depth = Math.max(1, ...placed.flat().map(({ top, height }) => top + height));
  return placed.map((pieces) =>
    pieces.map(({ top, height }) => ({ top: top / depth, height: height / depth })),
  );
}
