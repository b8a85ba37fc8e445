// The devices in view, each where it last was.
import { remember } from "../address.js";
import { get } from "../api.js";
import { colour, deviceLink, fill, h, heading, pill, refill, standing } from "../dom.js";
import { counted, SECOND } from "../format.js";
import { dot, frame, openMap } from "../parts/map.js";
import { afterTyping, loader, repeat } from "../tasks.js";
import * as L from "../vendor/leaflet.js";

/** @typedef {import("../api.js").Device} Device */

const SHOWN_MAX = 2000;
const LINKED_MAX = 30;
const HEAP_PIXELS = 28;
const WORLD = "-180,-90,180,90";

/** @param {Device} device @returns {L.LatLngTuple} */
function placeOf({ position, location }) {
  const { lat, lon } = position ?? location ?? { lat: 0, lon: 0 };
  return [lat, lon];
}

/** @param {L.LatLngBounds} view */
function boxOf(view) {
  if (view.getEast() - view.getWest() >= 360) return WORLD;
  const wrap = (/** @type {number} */ lon) => ((lon + 180) % 360 + 360) % 360 - 180;
  return [wrap(view.getWest()), Math.max(view.getSouth(), -90), wrap(view.getEast()),
    Math.min(view.getNorth(), 90)].join();
}

/** @param {Device[]} devices @param {boolean} hasMore */
function summary(devices, hasMore) {
  if (!devices.length) {
    return ["No device in view. One appears once it sends lat and lon, or is given a location."];
  }
  const count = counted(devices.length, "device");
  const links = devices.length <= LINKED_MAX ? devices : [];
  return [h("span", {}, hasMore ? `The first ${count}; zoom in for the rest` : `${count} in view`),
    ...links.map(({ id, name }) => deviceLink(id, name))];
}

/**
 * Devices that would hide each other, each heap where it is nearest to the view.
 * @param {L.Map} map @param {Device[]} devices
 */
function heapsOf(map, devices) {
  /** @type {Map<string, {at: L.LatLngTuple, devices: Device[]}>} */
  const heaps = new Map();
  for (const device of devices) {
    const [lat, lon] = placeOf(device);
    /** @type {L.LatLngTuple} */
    const at = [lat, lon + 360 * Math.round((map.getCenter().lng - lon) / 360)];
    const point = map.project(at);
    const own = point.divideBy(HEAP_PIXELS).floor();
    // Heaps on both sides of a cell's edge would hide each other's numbers.
    const cell = [0, -1, 1].flatMap((x) => [0, -1, 1].map((y) => own.add([x, y]).toString()))
      .find((key) => {
        const heap = heaps.get(key);
        return heap && map.project(heap.at).distanceTo(point) < 1.5 * HEAP_PIXELS;
      }) ?? own.toString();
    if (!heaps.has(cell)) heaps.set(cell, { at, devices: [] });
    heaps.get(cell)?.devices.push(device);
  }
  return heaps.values();
}

/** @param {Device[]} devices */
const popupOf = (devices) => h("div", { class: "heap-list" },
  ...devices.slice(0, 10 * LINKED_MAX).map((device) =>
    h("div", {}, deviceLink(device.id, device.name), " ", pill(device))),
  devices.length > 10 * LINKED_MAX && "and more; zoom in or search");

/** @param {HTMLElement} root @param {AbortSignal} page @param {URLSearchParams} query */
export function showFleetMap(root, page, query) {
  const canvas = h("div", { class: "map tall", "aria-label": "Map of the devices" });
  const note = h("div", { class: "facts" });
  const search = h("input", { type: "search", name: "search", placeholder: "Search devices",
    "aria-label": "Search", value: query.get("search") });
  fill(root, heading("Map", search), h("section", { class: "card" }, canvas, note));
  const map = openMap(canvas, page);
  const markers = L.layerGroup().addTo(map);
  const [on, silent, off, rim] = ["accent", "mark", "muted", "surface"].map(colour);
  const view = query.get("view")?.split(",").map(Number) ?? [];
  let isFramed = view.length === 3 && view.every(Number.isFinite);
  let wanted = query.get("device");
  if (isFramed) map.setView([view[0], view[1]], view[2], { animate: false });

  /** @param {AbortSignal} signal */
  async function frameAll(signal) {
    /** @type {Device?} */
    const device = wanted && await get(["devices", wanted], {}, signal).catch(() => null);
    wanted = null;
    if (device && (device.position || device.location)) {
      frame(map, [placeOf(device)]);
      map.openPopup(popupOf([device]), placeOf(device), { autoPan: false });
      return true;
    }
    const { box } = await get(["bounds"], { search: search.value.trim() }, signal);
    if (box) frame(map, [[box[1], box[0]], [box[3], box[2]]]);
    return Boolean(box);
  }

  const reload = loader(note, page, async (signal) => {
    isFramed ||= await frameAll(signal);
    /** @type {{devices: Device[], next: string?}} */
    const { devices, next } = await get(["devices"],
      { box: boxOf(map.getBounds()), search: search.value.trim(), limit: SHOWN_MAX }, signal);
    markers.clearLayers();
    for (const { at, devices: heap } of heapsOf(map, devices)) {
      const marker = heap.length === 1 ? dot(at, { on, silent, off }[standing(heap[0])], rim)
        : L.marker(at, { icon: L.divIcon({ className: "heap", iconSize: [26, 26],
          html: h("span", {}, heap.length) }) });
      marker.addTo(markers).on("click", () => map.openPopup(popupOf(heap), at, { autoPan: false }));
    }
    refill(note, ...summary(devices, Boolean(next)));
  });
  map.on("moveend", () => {
    if (!isFramed) return;
    const { lat, lng } = map.getCenter();
    remember({ view: `${lat.toFixed(5)},${lng.toFixed(5)},${map.getZoom()}` });
    reload();
  });
  search.oninput = afterTyping(page, () => {
    remember({ search: search.value.trim(), view: null, device: null });
    isFramed = false;
    reload();
  });
  reload();
  repeat(15 * SECOND, page, reload);
}
