// One field of several devices or groups, as lines on one chart.
import { get, listOf } from "../api.js";
import { sentence } from "../dom.js";
import { computed, moment, numberIn } from "../format.js";
import { LINE_COLOURS } from "./chart.js";
import { longestPause, middleOf } from "./lines.js";
import { loadBuckets, pointsOf, stepFor } from "./series.js";

/**
 * @typedef {import("./series.js").Span} Span
 * @typedef {{id: string, every: number, tallies: Map<number, import("./series.js").Tally>,
 *   problem?: string}} Line
 */

/** @param {string} id @param {string} field @param {AbortSignal} signal */
async function whyEmpty(id, field, signal) {
  const { latest } = await get(pointsOf(id), { latest: true }, signal);
  if (!Object.hasOwn(latest, field)) {
    const others = Object.keys(latest).slice(0, 8).join(", ");
    return others ? `It has no field "${field}", but ${others}.` : "It has no points.";
  }
  return numberIn(latest[field].value) == null ? `Its "${field}" is no number.`
    : `Nothing in this range; its last value is of ${moment(latest[field].time)}.`;
}

/**
 * @param {string} id @param {string} field @param {Span} range @param {AbortSignal} signal
 * @param {import("./series.js").Source} source
 * @returns {Promise<Line>}
 */
export async function loadLine(id, field, range, signal, source = id) {
  try {
    const { buckets, every, partial } = await loadBuckets(source, range, stepFor(range),
      { fields: listOf([field]) }, signal);
    const tallies = new Map(buckets.filter(({ fields }) => fields[field])
      .map(({ time, fields }) => [time, fields[field]]));
    if (partial) return { id, every, tallies, problem: "Some points may be missing." };
    if (tallies.size) return { id, every, tallies };
    return { id, every, tallies, problem: source === id ? await whyEmpty(id, field, signal)
      : `None has a number "${field}" in this range.` };
  } catch (error) {
    signal.throwIfAborted();
    return { id, every: 0, tallies: new Map(), problem: sentence(error, [id]) };
  }
}

/**
 * The chart leaves a line whole where it is undefined, and breaks it where it is null.
 * @param {Line} line @param {number[]} times of all lines
 */
function valuesAt({ tallies, every }, times) {
  const own = [...tallies.keys()];
  const longest = longestPause(own, every, 0);
  let next = 0;
  return times.map((time) => {
    while (own[next] < time) next++;
    const tally = tallies.get(time);
    if (tally) return tally.sum / tally.count;
    return own[next] - own[next - 1] <= longest ? undefined : null;
  });
}

/** Devices seldom report in the same step. @param {Line} line @param {number} time */
function nearestIn({ id, tallies }, time) {
  const [[at, tally] = []] = [...tallies]
    .sort(([a], [b]) => Math.abs(a - time) - Math.abs(b - time));
  return at == null || !tally ? `${id}: nothing`
    : `${id}: ${computed(tally.sum / tally.count, tally.max - tally.min)} at ${moment(at)}`;
}

/** @param {Line[]} lines @param {Span} range @returns {import("./chart.js").Picture} */
export function pictureOf(lines, range) {
  const every = Math.max(...lines.map((line) => line.every));
  // The step after each one gives a pause of all lines a place too.
  const times = [...new Set(lines.flatMap(({ tallies, every: own }) =>
    [...tallies.keys()].flatMap((time) => [time, time + own])))].sort((a, b) => a - b);
  return {
    times: times.map((time) => middleOf(time, every, range)),
    lines: LINE_COLOURS.map((_, at) =>
      lines[at] ? valuesAt(lines[at], times) : times.map(() => null)),
    tell: (index) => lines.map((line) => nearestIn(line, times[index])).join(" · "),
  };
}
