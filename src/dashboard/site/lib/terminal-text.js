// Makes what a program wrote for a terminal fit to be read as plain text.

/* eslint-disable no-control-regex */
const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z])/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Colours and the like go, and of a progress bar only the latest stays.
 * @param {string} text
 */
export function plainText(text) {
  const lines = text.replace(ESCAPES, "").split("\n");
  const latest = lines.map((line) => line.split("\r").filter(Boolean).pop() || "");
  return latest.join("\n").replace(CONTROLS, "\ufffd");
}
