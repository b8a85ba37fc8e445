// Reading a device's history: each point if they are few, otherwise a bucket for each step.
import { get } from "../api.js";
import { DAY, HOUR, iso, MINUTE, moment, numberIn, SECOND, span as spell } from "../format.js";
import { endOf, ZONE } from "./steps.js";

/**
 * @typedef {import("../api.js").Point} Point
 * @typedef {{from: number, to: number, step?: import("./steps.js").Step}} Span without `to`
 * @typedef {string | import("../api.js").Query} Source a device, or a choice of them to combine
 * @typedef {{count: number, min: number, max: number, sum: number}} Tally
 * @typedef {Tally & {times: number[], tallies: Tally[]}} Quantity
 * @typedef {Span & {every: number, points: number, partial: boolean, notes: string[],
 *   fields: Map<string, Quantity>}} Numbers `every` is 0 for single points, which `points` counts
 */

export const POINTS_MAX = 4000;
const BUCKETS = 500;
const STEPS_MAX = 10000;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);
const UNITS = new Map([["ms", 1], ["s", SECOND], ["m", MINUTE], ["h", HOUR], ["d", DAY]]);

/** @param {string} device */
export const pointsOf = (device) => ["devices", device, "points"];

/** @param {Span} span */
export const queryOf = ({ from, to }) => ({ from: iso(from), to: iso(to) });

/** The round step that makes up to so many buckets. @param {Span} span */
export function stepFor({ from, to }, buckets = BUCKETS) {
  const least = (to - from) / buckets;
  return STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
}

/** @param {{every: number, step?: import("./steps.js").Step}} buckets */
export const stepName = ({ every, step }) => step?.name ?? spell(every);

/**
 * The part of a bucket that lies in the range, in words.
 * @param {Span & {every: number}} range @param {number} start
 */
export function bucketText(range, start) {
  const end = range.step ? endOf(range.step, start) : start + range.every;
  return start >= range.from && end <= range.to ? `in the ${stepName(range)} from ${moment(start)}`
    : `from ${moment(Math.max(start, range.from))} to ${moment(Math.min(end, range.to))} only`;
}

/**
 * The span's own step goes before `every`. Where only coarser rollups are left, it asks again with
 * their step, and widens a span that is too short for them.
 * @param {Source} source @param {Span} span @param {number} every
 * @param {import("../api.js").Query} more @param {AbortSignal} signal
 * @returns {Promise<Span & {every: number, partial: boolean, notes: string[],
 *   buckets: {time: number, fields: Record<string, any>}[]}>}
 */
export async function loadBuckets(source, span, every, more, signal) {
  const { from, to, step } = span;
  every = step?.length ?? every;
  if ((to - from) / every > STEPS_MAX) {
    throw new Error(`this range has too many of the step "${step?.name}"; choose a longer step`);
  }
  /** @type {Awaited<ReturnType<typeof loadBuckets>>} */
  const found = { from, to, step, every, partial: false, notes: [], buckets: [] };
  let cursor = null;
  do {
    /** @type {any} */
    const reply = await get(typeof source === "string" ? pointsOf(source) : ["points"],
      { ...typeof source === "object" && { ...source, combine: true }, ...queryOf(span), ...more,
        every: step?.every ?? `${every}ms`, zone: ZONE, cursor }, signal);
    const [, count, unit] = reply.resolution?.match(/^(\d+)(\w+)$/) ?? [];
    const coarser = count * (UNITS.get(unit) ?? 0);
    if (coarser > every) {
      const whole = to - from > 2 * coarser ? { from, to }
        : { from: Math.floor(from / coarser) * coarser, to: Math.ceil(to / coarser) * coarser };
      return loadBuckets(source, whole, coarser, more, signal);
    }
    for (const { time, fields } of reply.buckets) {
      found.buckets.push({ time: Date.parse(time), fields });
    }
    found.partial ||= Boolean(reply.partial);
    if (reply.partial || reply.resolution) found.notes.push(...reply.warnings ?? []);
    cursor = reply.next;
  } while (cursor);
  return found;
}

/** @param {Numbers} numbers @param {string} name @param {number} time @param {Tally} tally */
function add({ fields }, name, time, tally) {
  const quantity = fields.get(name) ?? { ...tally, times: [], tallies: [], count: 0, sum: 0 };
  fields.set(name, quantity);
  quantity.times.push(time);
  quantity.tallies.push(tally);
  quantity.count += tally.count;
  quantity.sum += tally.sum;
  quantity.min = Math.min(quantity.min, tally.min);
  quantity.max = Math.max(quantity.max, tally.max);
}

/**
 * The items of an array have names of their own, as in buckets.
 * @param {Numbers} numbers @param {string} name @param {number} time @param {unknown} value
 */
function addValue(numbers, name, time, value) {
  const sum = numberIn(value);
  if (sum != null) {
    add(numbers, name, time, { count: 1, min: sum, max: sum, sum });
  } else if (value && typeof value === "object" && Object.keys(value).length <= 64) {
    for (const [key, item] of Object.entries(value)) {
      addValue(numbers, `${name}.${key}`, time, item);
    }
  }
}

/**
 * @param {string} device @param {Span} span @param {AbortSignal} signal
 * @returns {Promise<Numbers>}
 */
export async function loadNumbers(device, { from, to, step }, signal) {
  const span = { from, to, step };
  const { buckets, ...coarse } = await loadBuckets(device, span, stepFor(span), {}, signal);
  /** @type {Numbers} */
  const numbers = { ...coarse, points: 0, fields: new Map() };
  for (const { time, fields } of buckets) {
    for (const [name, tally] of Object.entries(fields)) add(numbers, name, time, tally);
  }
  if (step || [...numbers.fields.values()].some(({ count }) => count > POINTS_MAX)) return numbers;

  const reply = await get(pointsOf(device), { ...queryOf(span), limit: POINTS_MAX }, signal);
  /** @type {Numbers} */
  const single = { ...span, every: 0, points: reply.points.length, notes: [],
    partial: Boolean(reply.partial), fields: new Map() };
  for (const { time, fields } of /** @type {Point[]} */ (reply.points)) {
    for (const name in fields) addValue(single, name, Date.parse(time), fields[name]);
  }
  // What the ring has overwritten is only in the buckets.
  const isWhole = [...numbers.fields].every(([name, { count }]) =>
    (single.fields.get(name)?.count ?? 0) >= count);
  return !reply.next && isWhole ? single : numbers;
}

/**
 * The time of its first point, or of the first hour that its rollups have; 0 if there is none.
 * @param {import("../api.js").Device} device @param {AbortSignal} signal
 */
export async function loadOldest({ id, datafifo }, signal) {
  /** @param {string} key @param {import("../api.js").Query} more */
  const first = async (key, more) => (await get(pointsOf(id),
    { from: "0001-01-01", limit: 1, ...more }, signal))[key][0]?.time;
  const [point, rolled] = (await Promise.all([first("points", {}),
    datafifo?.rollups && first("buckets", { every: "1h", stats: "first" })])).map(Date.parse);
  return (rolled + HOUR <= point || !point ? rolled : point) || 0;
}
