// A field's states over time, as a strip of coloured stretches.
import { get, listOf } from "../api.js";
import { fill, h } from "../dom.js";
import { iso, MINUTE, moment, reading, span } from "../format.js";
import { figure, LINE_COLOURS, stepByKeys } from "./chart.js";
import { dragToZoom } from "./drag.js";
import { loadBuckets, pointsOf, queryOf, stepFor } from "./series.js";

/**
 * @typedef {import("./series.js").Span} Span
 * @typedef {{from: number, to: number, value: string?}} Stretch null stands for several values
 */

const CHANGES_MAX = 1000;
const NAMED_MAX = 8;
const QUIET = /^(false|off|0|closed|idle)$/i;

/**
 * @param {string[]} ids @param {import("../api.js").Query} query @param {AbortSignal} signal
 * @returns {Promise<Map<string, any> | null>} each one's reply, or null if there is more
 */
async function askEach(ids, query, signal) {
  const isOne = ids.length === 1;
  const reply = await get(isOne ? pointsOf(ids[0]) : ["points"],
    { ...query, devices: isOne ? null : listOf(ids) }, signal);
  return reply.next ? null : new Map(isOne ? [[ids[0], reply]]
    : reply.devices.map((/** @type {{device: string}} */ each) => [each.device, each]));
}

/**
 * @param {string[]} ids @param {Span} range @param {string} name @param {AbortSignal} signal
 * @returns {Promise<(Stretch[] | null)[]>} null for a device that has too many
 */
async function loadChanges(ids, range, name, signal) {
  const fields = listOf([name]);
  const [before, during] = await Promise.all([
    askEach(ids, { latest: true, fields, to: iso(range.from) }, signal),
    askEach(ids, { ...queryOf(range), changed: true, fields, limit: CHANGES_MAX }, signal),
  ]);
  if (!before || !during) {
    return ids.length === 1 ? [null]
      : (await Promise.all(ids.map((id) => loadChanges([id], range, name, signal)))).flat();
  }
  return ids.map((id) => {
    const latest = before.get(id)?.latest ?? {};
    const changes = [
      ...Object.hasOwn(latest, name) ? [{ from: range.from, value: latest[name].value }] : [],
      .../** @type {import("../api.js").Point[]} */ (during.get(id)?.points ?? [])
        .filter((point) => name in point.fields)
        .map((point) => ({ from: Date.parse(point.time), value: point.fields[name] }))];
    const end = Math.min(range.to, Math.max(Date.now(), changes.at(-1)?.from ?? 0));
    return changes.map(({ from, value }, at) =>
      ({ from, to: changes[at + 1]?.from ?? end, value: reading(value) }));
  });
}

/**
 * @param {string} device @param {Span} range @param {string} name @param {AbortSignal} signal
 * @returns {Promise<Stretch[]>}
 */
async function loadCoarse(device, range, name, signal) {
  const { buckets, every } = await loadBuckets(device, range, stepFor(range),
    { fields: listOf([name]), stats: "last,changes" }, signal);
  const own = buckets.filter(({ fields }) => fields[name]?.last != null);
  return own.flatMap(({ time, fields }, at) => {
    const [value, end] = [reading(fields[name].last), own[at + 1]?.time ?? range.to];
    const settled = fields[name].changes > 0 ? Math.min(time + every, end) : time;
    return [{ from: time, to: settled, value: null }, { from: settled, to: end, value }];
  }).map((stretch) => ({ ...stretch, from: Math.max(stretch.from, range.from) }))
    .filter(({ from, to }) => to > from);
}

/**
 * Single changes where the ring has them all, and otherwise what the buckets know.
 * @param {import("../api.js").Device[]} devices @param {Span} range @param {string} name
 * @param {AbortSignal} signal
 */
export async function loadStretches(devices, range, name, signal) {
  const all = await loadChanges(devices.map(({ id }) => id), range, name, signal);
  return Promise.all(devices.map(async ({ id, datafifo }, at) => {
    const changes = all[at];
    if (!changes) return loadCoarse(id, range, name, signal);
    const start = changes[0]?.from ?? range.to;
    return !datafifo?.rollups || start - range.from < stepFor(range) ? changes
      : [...await loadCoarse(id, { from: range.from, to: start }, name, signal), ...changes];
  }));
}

/** @param {string} title @param {(from: number, to: number) => void} zoom */
export function timeline(title, zoom) {
  const { element, canvas, readout } = figure(title, "");
  const strip = h("div", { class: "strip" });
  const [ends, legend] = [h("div", { class: "ends" }), h("div", { class: "legend" })];
  /** @type {Map<string?, string>} A value keeps its colour for as long as the page is open. */
  const colours = new Map([[null, "var(--mixed)"]]);
  /** @type {Stretch[]} */
  let shown = [];
  /** @type {[number, number]} */
  let range = [0, 1];
  let taken = 0;
  /** @param {string?} value @param {Partial<CSSStyleDeclaration>} [style] */
  function patch(value, style) {
    if (!colours.has(value)) {
      colours.set(value,
        `var(--${QUIET.test(value ?? "") ? "grid" : LINE_COLOURS[taken++ % LINE_COLOURS.length]})`);
    }
    const piece = h("i");
    Object.assign(piece.style, { background: colours.get(value), ...style });
    return piece;
  }
  canvas.classList.add("states");
  fill(canvas, strip, ends, legend);
  dragToZoom(strip, () => range, zoom);
  /** @param {Stretch} [at] */
  const tell = (at) => fill(readout,
    at && `${at.value ?? "Several values"}: ${span(at.to - at.from)} from ${moment(at.from)}`);
  // A finger leaves as soon as it is lifted.
  strip.onpointerleave = ({ pointerType }) => pointerType === "touch" || tell();
  strip.onpointerdown = strip.onpointermove = ({ clientX }) => {
    const { left, width } = strip.getBoundingClientRect();
    const time = range[0] + (range[1] - range[0]) * (clientX - left) / width;
    tell(shown.find(({ from, to }) => from <= time && time <= to));
  };
  stepByKeys(canvas, () => shown.length, (index) => tell(shown[index]));
  return {
    element,
    /**
     * @param {Stretch[]} stretches @param {Span} within
     * @param {boolean} endsWithData so the last state has lasted ever since
     */
    draw(stretches, { from, to }, endsWithData) {
      const last = stretches.at(-1);
      const goesOn = endsWithData && last && Date.now() > to + MINUTE;
      shown = goesOn ? [...stretches.slice(0, -1), { ...last, to: Date.now() }] : stretches;
      range = [from, to];
      const share = (/** @type {number} */ ms) => `${100 * ms / (to - from)}%`;
      /** @type {Map<string?, number>} */
      const totals = new Map();
      for (const { from: start, to: end, value } of shown) {
        totals.set(value, (totals.get(value) ?? 0) + end - start);
      }
      fill(strip, ...stretches.map((stretch) => patch(stretch.value, {
        left: `min(${share(stretch.from - from)}, 100% - 2px)`,
        width: share(stretch.to - stretch.from) })));
      fill(ends, h("span", {}, moment(from)), h("span", {}, moment(to)));
      fill(legend, ...[...totals].sort((a, b) => b[1] - a[1]).slice(0, NAMED_MAX)
        .map(([value, ms]) => h("span", {}, patch(value),
          h("b", {}, value ?? "several values"), span(ms))),
      totals.size > NAMED_MAX && `and ${totals.size - NAMED_MAX} more`,
      goesOn && "counted up to now",
      !totals.size && "No value in this range");
    },
  };
}
