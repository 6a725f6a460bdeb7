const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** @param {number} value */
export const number = (value) => value.toLocaleString();

/** @param {number} count @param {string} one */
export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

/** @param {number} count */
export const entries = (count) => counted(count, "entry", "entries");

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/** @param {string} at */
export const dateTime = (at) => DATE_TIME.format(new Date(at));

/** @param {number} ms */
export function duration(ms) {
  if (ms < MINUTE_MS) return `${Math.ceil(ms / 1000)} s`;
  if (ms < HOUR_MS) return `${Math.floor(ms / MINUTE_MS)} min`;
  return `${Math.floor(ms / HOUR_MS)} h`;
}

/** @param {string} at */
export function ago(at) {
  const ms = Date.now() - Date.parse(at);
  if (Math.abs(ms) < MINUTE_MS) return "just now";
  return ms > 0 && ms < 24 * HOUR_MS ? `${duration(ms)} ago` : DATE.format(new Date(at));
}

/**
 * The local midnight that starts a date field's day, or one `later` days on.
 * @param {string} day
 */
export function midnight(day, later = 0) {
  const moment = new Date(`${day}T00:00`);
  moment.setDate(moment.getDate() + later);
  // While a year is being typed, the field reports the years 2, 20 and 202.
  return moment.getFullYear() > 1000 && moment.getFullYear() < 9999 ? moment.toISOString() : null;
}

/** The last moment of a date field's day. @param {string} day */
export function endOf(day) {
  const next = midnight(day, 1);
  return next && new Date(Date.parse(next) - 1).toISOString();
}

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${Math.min(100, (100 * part) / (whole || 1))}%`;

/** @param {string} text @param {number} chars */
export function opening(text, chars) {
  return text.length > chars ? `${text.slice(0, chars).toWellFormed().trimEnd()}…` : text;
}
