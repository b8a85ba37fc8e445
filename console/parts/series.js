// A device's numbers over a range: each point if they are few, otherwise a bucket for each step.
import { get } from "../api.js";
import { DAY, HOUR, MINUTE, SECOND } from "../format.js";

/**
 * @typedef {{count: number, min: number, max: number, sum: number}} Tally
 * @typedef {import("./chart.js").Series & Tally} Quantity
 * @typedef {{every: number, partial: boolean, fields: Map<string, Quantity>}} Range
 *   `every` is 0 for single points
 */

export const POINTS_MAX = 4000;
const BUCKETS = 500;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);

/** @param {Range} range @param {string} name @param {number} time @param {Tally} tally */
function add(range, name, time, { count, min, max, sum }) {
  const quantity = range.fields.get(name) ?? {
    times: [], values: [], count: 0, min, max, sum: 0, ...range.every && { lows: [], highs: [] } };
  range.fields.set(name, quantity);
  quantity.times.push(time);
  quantity.values.push(sum / count);
  quantity.lows?.push(min);
  quantity.highs?.push(max);
  quantity.count += count;
  quantity.sum += sum;
  quantity.min = Math.min(quantity.min, min);
  quantity.max = Math.max(quantity.max, max);
}

/** @param {Range} range of single points @param {import("../api.js").Point} point */
export function addPoint(range, point) {
  for (const [name, value] of Object.entries(point.fields)) {
    if (typeof value !== "number") continue;
    add(range, name, Date.parse(point.time), { count: 1, min: value, max: value, sum: value });
  }
}

/**
 * @param {string} device @param {number} from @param {number} to @param {AbortSignal} signal
 * @returns {Promise<Range>}
 */
export async function loadRange(device, from, to, signal) {
  const path = ["devices", device, "points"];
  const times = { from: new Date(from).toISOString(), to: new Date(to + 1).toISOString() };
  const least = (to - from) / BUCKETS;
  const every = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  /** @type {Range} */
  const range = { every, partial: false, fields: new Map() };
  let cursor = null;
  do {
    const reply = await get(path, { ...times, every: `${every}ms`, cursor }, signal);
    for (const { time, fields } of reply.buckets) {
      const middle = Math.min(Math.max(Date.parse(time) + every / 2, from), to);
      for (const [name, tally] of Object.entries(fields)) add(range, name, middle, tally);
    }
    range.partial ||= Boolean(reply.partial);
    cursor = reply.next;
  } while (cursor);
  if ([...range.fields.values()].some(({ count }) => count > POINTS_MAX)) return range;

  const reply = await get(path, { ...times, limit: POINTS_MAX }, signal);
  if (reply.next) return range;
  /** @type {Range} */
  const single = { every: 0, partial: Boolean(reply.partial), fields: new Map() };
  for (const point of reply.points) addPoint(single, point);
  return single;
}
