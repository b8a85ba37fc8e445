// The kinds of panel on a board.
import { get, getAll, listOf } from "../api.js";
import { colour, deviceLink, empty, fill, h, refill, tile } from "../dom.js";
import { ago, counted, moment, reading } from "../format.js";
import { changesTable } from "./alert-lists.js";
import { chart, LINE_COLOURS } from "./chart.js";
import { groupsOf } from "./choice.js";
import { loadLine, pictureOf } from "./comparison.js";
import { loadBars } from "./lines.js";
import { dot, frame, openMap } from "./map.js";
import { loadStretches, timeline } from "./timeline.js";

/**
 * @typedef {import("../api.js").Device} Device
 * @typedef {{kind: string, title?: string, field?: string, unit?: string, tags?: string,
 *   group_by?: string}} Panel
 * @typedef {import("./choice.js").Choice} Choice
 * @typedef {{body: HTMLElement, page: AbortSignal, range: import("./range.js").TimeRange}} Place
 * @typedef {(panel: Panel, place: Place) =>
 *   (choice: Choice, signal: AbortSignal) => Promise<void>} Kind gives what loads and draws it
 */

const TILES_MAX = 48;
const TIMELINES_MAX = 8;
const FIRING_MAX = 50;

/** @param {Device} device */
const nameOf = ({ id, name }) => name || id;

/** @param {number} shown @param {number} all @param {string} noun */
const cutNote = (shown, all, noun) => all > shown
  && h("p", { class: "caption" }, `These are the first ${shown} of ${counted(all, noun)}.`);

/** @type {Kind} */
const tiles = ({ field, unit }, { body, range }) => async ({ devices, query }, signal) => {
  const first = devices.slice(0, TILES_MAX).map(({ id }) => id);
  const asked = field ? query : { devices: listOf(first) };
  const { items } = await getAll(["points"], "devices",
    { ...asked, latest: true, fields: field && listOf([field]), to: range.reach ? null
      : range.query.to }, signal);
  const names = new Map(devices.map((device) => [device.id, nameOf(device)]));
  const values = items.flatMap(({ device, latest }) =>
    Object.entries(latest ?? {}).map(([name, newest]) => ({ device, name, ...newest })));
  refill(body, values.length ? h("div", { class: "tiles" },
    ...values.slice(0, TILES_MAX).map(({ device, name, value, time }) =>
      tile(name, h("span", {}, reading(value), field && unit && h("small", {}, ` ${unit}`)),
        h("span", {}, deviceLink(device, names.get(device)),
          ` · ${range.reach ? ago(time) : moment(time)}`))))
    : empty("No values", field && `None of these devices has sent "${field}".`),
  cutNote(TILES_MAX, values.length, "value") || (!field && cutNote(TILES_MAX, devices.length,
    "device")));
};

/**
 * A line for each value of the tag, or for each device if they are few, or else one for all.
 * @param {Choice} choice @param {string} [tag]
 * @returns {[string, import("./series.js").Source][]}
 */
function sourcesOf({ devices, query }, tag) {
  if (tag) return groupsOf({ devices, query }, tag);
  return devices.length <= LINE_COLOURS.length ? devices.map((each) => [nameOf(each), each.id])
    : [[`mean of the points of ${counted(devices.length, "device")}`, query]];
}

/** @type {Kind} */
function lines({ field = "", unit = "", group_by: tag }, { body, page, range }) {
  const graph = chart(page, field, unit, { lines: LINE_COLOURS.length, zoom: range.zoom });
  const legend = h("div", { class: "legend" });
  return async (choice, signal) => {
    const sources = sourcesOf(choice, tag);
    const found = await Promise.all(sources.slice(0, LINE_COLOURS.length)
      .map(([name, source]) => loadLine(name, field, range, signal, source)));
    graph.draw(pictureOf(found, range), range.from, range.to);
    fill(legend, ...found.map(({ id, problem }, at) => {
      const swatch = h("i");
      swatch.style.background = `var(--${LINE_COLOURS[at]})`;
      return h("span", {}, swatch, id, problem && ` (${problem})`);
    }), cutNote(found.length, sources.length, "group"),
    !found.length && `None has a tag "${tag}".`);
    if (!legend.isConnected) fill(body, graph.element, legend);
  };
}

/** @type {Kind} */
function bars({ field = "", unit = "" }, { body, page, range }) {
  const { element, draw } = chart(page, field, "", { bars: true, zoom: range.zoom });
  return async ({ devices, query }, signal) => {
    const picture = await loadBars(query, range, field, unit, signal);
    element.querySelector("figcaption span")
      ?.replaceChildren(`of ${counted(devices.length, "device")}: ${picture.note}`);
    draw(picture, range.from, range.to);
    if (!element.isConnected) fill(body, element);
  };
}

/** @type {Kind} */
const timelines = ({ field = "" }, { body, range }) => async ({ devices }, signal) => {
  const span = { from: range.from, to: range.to };
  const found = await loadStretches(devices.slice(0, TIMELINES_MAX), span, field, signal);
  fill(body, ...found.map((stretches, at) => {
    const strip = timeline(nameOf(devices[at]), range.zoom);
    strip.draw(stretches, span, false);
    return strip.element;
  }), cutNote(TIMELINES_MAX, devices.length, "device"));
};

/** @type {Kind} */
function places(_, { body, page }) {
  const canvas = h("div", { class: "map" });
  /** @type {ReturnType<typeof openMap>?} */
  let map = null;
  /** @type {ReturnType<typeof dot>[]} */
  let dots = [];
  return async ({ devices }) => {
    const [inside, rim] = [colour("accent"), colour("surface")];
    const wasEmpty = !dots.length;
    for (const old of dots) old.remove();
    dots = devices.flatMap((device) => {
      const at = device.position ?? device.location;
      return at ? dot([at.lat, at.lon], inside, rim).bindPopup(deviceLink(device.id, device.name))
        : [];
    });
    if (!dots.length) {
      fill(body, empty("None of these devices has a position"));
      return;
    }
    if (!canvas.isConnected) fill(body, canvas);
    map ??= openMap(canvas, page);
    for (const each of dots) each.addTo(map);
    if (wasEmpty) frame(map, dots.map((each) => [each.getLatLng().lat, each.getLatLng().lng]));
  };
}

/** @type {Kind} */
const firing = (_, { body }) => async ({ devices }, signal) => {
  const ids = new Set(devices.map(({ id }) => id));
  /** @type {{firing: import("./alert-lists.js").Change[], warnings?: string[]}} */
  const reply = await get(["firing"], {}, signal);
  const own = reply.firing.filter(({ device }) => ids.has(device));
  refill(body, own.length ? changesTable(own.slice(0, FIRING_MAX)) : empty("Nothing is firing"),
    cutNote(FIRING_MAX, own.length, "alert"),
    ...(reply.warnings ?? []).map((text) => h("p", { class: "caption" }, text)));
};

/** @type {Record<string, {label: string, make: Kind, isOfNow?: boolean}>} */
export const KINDS = {
  tiles: { label: "Latest values", make: tiles },
  chart: { label: "Chart", make: lines },
  bars: { label: "Rise of a counter", make: bars },
  timeline: { label: "States", make: timelines },
  map: { label: "Map", make: places, isOfNow: true },
  firing: { label: "Firing", make: firing, isOfNow: true },
};
