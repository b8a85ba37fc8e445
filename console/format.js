// Numbers and times for people, in the browser's language and zone.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const PRECISE = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 15 });
const ROUGH = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value */
export const number = (value) =>
  Number.isInteger(value) ? value.toLocaleString() : PRECISE.format(value);

/** @param {number} value */
export const rough = (value) => value >= 100 ? number(Math.round(value)) : ROUGH.format(value);

/**
 * A computed value, with as many digits as tell it from its neighbours.
 * @param {number} value @param {number} spread of the values that it was computed from
 */
export function computed(value, spread) {
  const decimals = 3 - Math.floor(Math.log10(spread || Math.abs(value) * 1e-9 || 1));
  return number(Number(value.toFixed(Math.min(Math.max(decimals, 0), 100))));
}

/** Shows the spaces at an id's ends. @param {string} id */
export const visibleId = (id) => id.replace(/^ +| +$/g, (spaces) => "␣".repeat(spaces.length));

/** For the name of a file. @param {string} text */
export const plainName = (text) => text.replace(/[^\p{L}\p{N}_-]+/gu, "_");

/** @param {number} time */
export const iso = (time) => new Date(time).toISOString();

/** As a field of the type datetime-local takes it. @param {number} time */
export const localTime = (time) =>
  iso(time - new Date(time).getTimezoneOffset() * MINUTE).slice(0, 19);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @typedef {{points: number, buckets: number, files: number, rejects: number, rules: number}} Loss
 * @param {Loss} loss
 */
export function lossText({ points, buckets, files, rejects, rules }) {
  const counts = { "point": points, "rollup bucket": buckets, "file": files, "reject": rejects,
    "alert rule": rules };
  const parts = Object.entries(counts).filter(([, count]) => count > 0)
    .map(([noun, count]) => counted(count, noun));
  return new Intl.ListFormat("en-GB").format(parts) || "nothing";
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${rough(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {[number, (count: number) => string][]} */
const UNITS = [[DAY, (count) => counted(count, "day")], [HOUR, (count) => `${count} h`],
  [MINUTE, (count) => `${count} min`], [SECOND, (count) => `${count} s`]];

/** In its two largest units. @param {number} ms */
export function span(ms) {
  const largest = UNITS.findIndex(([size]) => ms >= size);
  if (largest < 0) return `${Math.round(ms)} ms`;
  const [least] = ms >= 30 * DAY ? UNITS[0] : UNITS[largest + 1] ?? UNITS[largest];
  let rest = Math.round(ms / least) * least;
  return UNITS.flatMap(([size, spell]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count ? spell(count) : [];
  }).join(" ");
}

/** @param {number} metres */
export const distance = (metres) =>
  metres < 1000 ? `${rough(metres)} m` : `${rough(metres / 1000)} km`;

/** @param {string | number} time */
export const moment = (time) => MOMENT.format(new Date(time));

/**
 * The labels of a time axis. Below a day, the date goes under the first of each.
 * @param {number[]} times @param {number} step
 */
export function axisLabels(times, step) {
  const date = new Intl.DateTimeFormat(undefined,
    { month: "short", ...step < 28 * DAY ? { day: "numeric" } : { year: "numeric" } });
  const clock = new Intl.DateTimeFormat(undefined, {
    hour: "numeric", minute: "2-digit", second: step < MINUTE ? "2-digit" : undefined,
    fractionalSecondDigits: step < SECOND ? 3 : undefined });
  return times.map((time, index) => {
    const day = date.format(time);
    if (step >= DAY) return day;
    const isNewDay = index === 0 || day !== date.format(times[index - 1]);
    return `${clock.format(time)}${isNewDay ? `\n${day}` : ""}`;
  });
}

/** @param {string} time */
export function ago(time) {
  const age = Date.now() - Date.parse(time);
  if (age < -MINUTE) return `in ${span(-age)}`;
  return age < 3 * SECOND ? "just now" : `${span(age)} ago`;
}

/** @param {Record<string, string>?} [tags] */
export const tagLines = (tags) => Object.entries(tags ?? {}).map((pair) => pair.join("="));

/** @param {import("./api.js").Place?} place */
export const degrees = (place) => place ? `${place.lat}, ${place.lon}` : "";

/**
 * Points keep an integer beyond 2^53 as its digits, as JSON.rawJSON makes them.
 * @param {unknown} value @returns {string | undefined}
 */
const digitsOf = (value) => Object.getPrototypeOf(value ?? 0) ? undefined : Object(value).rawJSON;

/** As near as a number can be, or null for any other value. @param {unknown} value */
export const numberIn = (value) =>
  typeof value === "number" || digitsOf(value) ? Number(digitsOf(value) ?? value) : null;

/** @param {string} text of points */
export const parsePoints = (text) => JSON.parse(text, !/\d{16}/.test(text) ? undefined
  : /** @param {{source?: string}} [context] */ (_, value, context) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? Object(JSON).rawJSON(context?.source) : value);

/** @param {unknown} value */
export function reading(value) {
  const digits = digitsOf(value);
  if (digits) return BigInt(digits).toLocaleString();
  if (typeof value === "number") return number(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @typedef {Map<string, {unit?: string, kind?: string}>} Declared by dotted name */

/** @param {unknown} fields a prototype @returns {Declared} */
export function declaredIn(fields, prefix = "", declared = new Map()) {
  for (const [name, field] of Object.entries(fields ?? {})) {
    if (typeof field !== "object" || !field) continue;
    const isLongForm = typeof field.type === "string";
    if (isLongForm) declared.set(prefix + name, field);
    declaredIn(isLongForm ? field.fields : field, `${prefix}${name}.`, declared);
  }
  return declared;
}
