// A map: on the configured tiles, or else on a grid of degrees that needs no network.
import { session } from "../api.js";
import { colour, h } from "../dom.js";
import * as L from "../vendor/leaflet.js";

const GRID_SPACING = 90;

/** @param {L.Map} map @param {L.LayerGroup} grid */
function drawGrid(map, grid) {
  const view = map.getBounds();
  const rough = (view.getEast() - view.getWest()) * GRID_SPACING / map.getSize().x;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const style = { color: colour("grid"), weight: 1, interactive: false };
  const wide = view.pad(1);
  /** @param {L.LatLngTuple} at @param {number} degrees @param {L.PointTuple} iconAnchor */
  const label = (at, degrees, iconAnchor) => L.marker(at, {
    interactive: false, keyboard: false,
    icon: L.divIcon({
      className: "degrees", iconAnchor, html: h("span", {}, `${Number(degrees.toFixed(6))}°`) }),
  }).addTo(grid);
  grid.clearLayers();
  if (!(step > 0)) return;
  for (let lon = Math.ceil(view.getWest() / step) * step; lon < view.getEast(); lon += step) {
    L.polyline([[wide.getSouth(), lon], [wide.getNorth(), lon]], style).addTo(grid).bringToBack();
    label([view.getNorth(), lon], lon, [-4, -2]);
  }
  for (let lat = Math.ceil(view.getSouth() / step) * step; lat < view.getNorth(); lat += step) {
    L.polyline([[lat, wide.getWest()], [lat, wide.getEast()]], style).addTo(grid).bringToBack();
    label([lat, view.getEast()], lat, [56, 18]);
  }
}

/** @param {HTMLElement} element which must be in the page @param {AbortSignal} page */
export function openMap(element, page) {
  const { tiles, credit } = session.me?.map ?? {};
  const map = L.map(element, {
    preferCanvas: true, attributionControl: false, minZoom: 1, maxZoom: 19, zoomSnap: 0.5,
    // These two leave timers behind that outlive the map.
    zoomAnimation: false, trackResize: false });
  L.control.scale({ imperial: false }).addTo(map);
  if (tiles) {
    L.tileLayer(tiles, { maxZoom: 19 }).addTo(map);
    if (credit) element.append(h("div", { class: "credit" }, credit));
  } else {
    const grid = L.layerGroup().addTo(map);
    map.on("moveend", () => drawGrid(map, grid));
  }
  map.setView([30, 0], 1);
  const observer = new ResizeObserver(() => map.invalidateSize());
  observer.observe(element);
  page.addEventListener("abort", () => {
    observer.disconnect();
    map.remove();
  });
  return map;
}

/** @param {L.LatLngTuple} at @param {string} fillColor @param {string} color of the rim */
export const dot = (at, fillColor, color) =>
  L.circleMarker(at, { radius: 7, weight: 2, color, fillColor, fillOpacity: 1 });

/** @param {L.Map} map @param {L.LatLngTuple[]} places */
export const frame = (map, places) =>
  map.fitBounds(L.latLngBounds(places), { padding: [36, 36], maxZoom: 15, animate: false });
