// What a chart draws of a field's numbers.
import { listOf } from "../api.js";
import { computed, counted, DAY, moment, number } from "../format.js";
import { bucketText, loadBuckets, stepFor, stepName } from "./series.js";
import { CALENDAR } from "./steps.js";

/** @typedef {import("./chart.js").Picture} Picture */

const BARS = 40;
const MISSED_INTERVALS = 3;
const UNUSUAL_PAUSES = 8;

/**
 * The longest pause that a line is drawn across.
 * @param {number[]} times @param {number} every the buckets' step @param {number} interval or 0
 */
export function longestPause(times, every, interval) {
  const pauses = times.slice(1).map((time, at) => time - times[at]).filter(Boolean)
    .sort((a, b) => a - b);
  const usual = pauses[Math.floor((pauses.length - 1) / 2)] ?? 0;
  return Math.max(every * 2.5, MISSED_INTERVALS * Math.max(interval, usual),
    interval || every ? 0 : UNUSUAL_PAUSES * usual);
}

/** @param {number} time @param {number} every @param {import("./series.js").Span} range */
export const middleOf = (time, every, { from, to }) =>
  Math.min(Math.max(time + every / 2, from), to);

/**
 * @param {import("./series.js").Numbers} numbers @param {string} name @param {string} unit
 * @param {number} interval @returns {Picture}
 */
export function lineOf(numbers, name, unit, interval) {
  const { times = [], tallies = [] } = numbers.fields.get(name) ?? {};
  const { every } = numbers;
  const longest = longestPause(times, every, interval);
  const steps = times.flatMap((time, at) => [
    ...at > 0 && time - times[at - 1] > longest
      ? [{ time: (time + times[at - 1]) / 2, tally: null }] : [],
    { time, tally: tallies[at] }]);
  return {
    times: steps.map(({ time }) => middleOf(time, every, numbers)),
    lines: [steps.map(({ tally }) => tally && tally.sum / tally.count),
      steps.map(({ tally }) => tally && tally.min), steps.map(({ tally }) => tally && tally.max)],
    tell(index) {
      const { time, tally } = steps[index];
      if (!tally) return "No points here";
      const { count, min, max, sum } = tally;
      if (!every) return `${moment(time)}: ${number(sum)} ${unit}`;
      return `Mean ${computed(sum / count, max - min)} ${unit} of ${counted(count, "value")}, `
        + `${number(min)} to ${number(max)}, ${bucketText(numbers, time)}`;
    },
  };
}

/**
 * By how much a counter has risen in each step.
 * @param {import("./series.js").Source} source @param {import("./series.js").Span} range
 * @param {string} name @param {string} unit @param {AbortSignal} signal
 * @returns {Promise<Picture & {note: string}>}
 */
export async function loadBars(source, range, name, unit, signal) {
  const { from, to } = range;
  const step = range.step ?? (to - from < 3 * DAY ? undefined
    : CALENDAR.find(({ length }) => to - from <= BARS * length) ?? CALENDAR.at(-1));
  const found = await loadBuckets(source, { from, to, step }, stepFor(range, BARS),
    { fields: listOf([name]), stats: "increase" }, signal);
  const { buckets, every } = found;
  /** @type {{time: number, rise: number?}[]} */
  const bars = buckets.map(({ time, fields }) => ({ time, rise: fields[name]?.increase ?? null }));
  // A bar is as wide as the least distance between two.
  bars.push({ time: (bars.at(-1)?.time ?? range.from) + every, rise: null });
  const total = bars.reduce((sum, { rise }) => sum + (rise ?? 0), 0);
  const spell = (/** @type {number} */ rise) => `${computed(rise, rise / 100)} ${unit}`.trim();
  return {
    times: bars.map(({ time }) => time + every / 2), lines: [bars.map(({ rise }) => rise)],
    note: bars.every(({ rise }) => rise == null) ? "no rise is known in this range"
      : `rise in each ${stepName(found)}, ${spell(total)} in all${
        found.partial ? "; some may be missing" : ""}`,
    tell: (index) => bars[index].rise == null ? ""
      : `Rose by ${spell(bars[index].rise)} ${bucketText(found, bars[index].time)}`,
  };
}
