// Spellings of numbers, sizes and times.
import { now } from "./gateway.js";

export const MINUTE = 60000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const MONTH_AND_DAY = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/**
 * Small figures keep three digits.
 * @param {number} number
 */
export const figure = (number) =>
  number >= 100 ? count(number) : SHORT.format(Math.round(number * 100) / 100);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} some @param {number} all */
export const part = (some, all) => (all > 0 ? Math.min(1, some / all) : 0);

/** @param {number} fraction */
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

/**
 * For a style.
 * @param {number} fraction
 */
export const extent = (fraction) => `${(fraction * 100).toFixed(3)}%`;

/** @param {number} mib */
export function size(mib) {
  const units = ["MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, mib)) / 10));
  return `${figure(mib / 1024 ** power)} ${units[power]}`;
}

/** @param {number} bytes */
export const sizeOfBytes = (bytes) => size(bytes / 2 ** 20);

/**
 * As squeue shows it: 5:00, 2:06:00, 2-03:00:00.
 * @param {number | null} length
 */
export function duration(length) {
  if (length === null) return "unlimited";
  const ms = Math.max(0, length);
  const [days, hours] = [Math.floor(ms / DAY), Math.floor(ms / HOUR) % 24];
  const [minutes, seconds] = [Math.floor(ms / MINUTE) % 60, twoDigits(Math.floor(ms / 1000) % 60)];
  if (days > 0) return `${days}-${twoDigits(hours)}:${twoDigits(minutes)}:${seconds}`;
  return hours > 0 ? `${hours}:${twoDigits(minutes)}:${seconds}` : `${minutes}:${seconds}`;
}

/**
 * 40 s, 12 min, 2 h 5 min, 3 d 4 h.
 * @param {number} length
 */
export function roughly(length) {
  if (length < MINUTE) return `${Math.max(0, Math.floor(length / 1000))} s`;
  const minutes = Math.round(length / MINUTE);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes} min`;
  if (hours < 24) return `${hours} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.floor(hours / 24)} d${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** @param {number} time */
export const day = (time) => MONTH_AND_DAY.format(time);

/** @param {number} time */
export function clock(time, withSeconds = false) {
  const date = new Date(time);
  const parts = [date.getHours(), date.getMinutes(), date.getSeconds()];
  return parts
    .slice(0, withSeconds ? 3 : 2)
    .map(twoDigits)
    .join(":");
}

/**
 * With its day, unless that is today.
 * @param {number} time
 */
export function moment(time) {
  const today = new Date(time).toDateString() === new Date(now()).toDateString();
  return today ? clock(time, true) : `${day(time)}, ${clock(time)}`;
}

/**
 * OUT_OF_MEMORY becomes "Out of memory".
 * @param {string} text
 */
export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1).toLowerCase().replace(/_/g, " ");

/**
 * How long it has run by now.
 * @param {Timed} job
 */
export const elapsed = (job) =>
  job.elapsed + (job.state === "RUNNING" ? Math.max(0, now() - job.asOf) : 0);

/**
 * Round local times between two, with their labels.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function timeTicks(from, to, most) {
  const steps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map(
    (minutes) => minutes * MINUTE,
  );
  const step = steps.find((each) => (to - from) / each <= most) || 7 * DAY;
  const zone = new Date(from).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    ticks.push({ time, label: (time - zone) % DAY === 0 ? day(time) : clock(time, step < MINUTE) });
  }
  return ticks;
}
