// The devices in view, each where it last was.
import { get } from "../api.js";
import { colour, deviceLink, fill, h, heading, pill } from "../dom.js";
import { counted, SECOND } from "../format.js";
import { dot, frame, openMap } from "../parts/map.js";
import { loader, repeat } from "../tasks.js";
import * as L from "../vendor/leaflet.js";

/** @typedef {import("../api.js").Device} Device */

const SHOWN_MAX = 2000;
const LINKED_MAX = 30;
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

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showFleetMap(root, page) {
  const canvas = h("div", { class: "map tall", "aria-label": "Map of the devices" });
  const note = h("div", { class: "facts" });
  fill(root, heading("Map"), h("section", { class: "card" }, canvas, note));
  const map = openMap(canvas, page);
  const markers = L.layerGroup().addTo(map);
  const [on, off, rim] = ["accent", "muted", "surface"].map(colour);
  let isFramed = false;

  const reload = loader(note, page, async (signal) => {
    /** @type {{devices: Device[], next: string?}} */
    const { devices, next } = await get(["devices"],
      { box: isFramed ? boxOf(map.getBounds()) : WORLD, limit: SHOWN_MAX }, signal);
    markers.clearLayers();
    for (const device of devices) {
      const content = h("div", {}, deviceLink(device.id, device.name), " ", pill(device.status));
      dot(placeOf(device), device.status === "on" ? on : off, rim).addTo(markers)
        .on("click", () => map.openPopup(content, placeOf(device), { autoPan: false }));
    }
    fill(note, ...summary(devices, Boolean(next)));
    if (isFramed || !devices.length) return;
    frame(map, devices.map(placeOf));
    isFramed = true;
  });
  map.on("moveend", () => isFramed && reload());
  reload();
  repeat(15 * SECOND, page, reload);
}
