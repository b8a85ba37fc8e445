// Where a device has been, over the range of its charts.
import { card, colour, h } from "../dom.js";
import * as L from "../vendor/leaflet.js";
import { dot, frame, openMap } from "./map.js";

/** @param {import("./series.js").Range} range @returns {L.LatLngTuple[]} */
function placesIn({ fields }) {
  const lat = fields.get("lat");
  const lon = fields.get("lon");
  const longitudes = new Map(lon?.times.map((time, index) => [time, lon.values[index]]));
  return (lat?.times ?? []).flatMap((time, index) => {
    const [north, east] = [lat?.values[index] ?? NaN, longitudes.get(time) ?? NaN];
    return Math.abs(north) <= 90 && Math.abs(east) <= 180 ? [[north, east]] : [];
  });
}

/** @param {AbortSignal} page */
export function track(page) {
  const canvas = h("div", { class: "map", "aria-label": "Map of the track" });
  const element = card("Track", canvas);
  const line = L.polyline([], { color: colour("accent"), weight: 3, interactive: false });
  const head = dot([0, 0], colour("mark"), colour("surface"));
  /** @type {L.Map?} */
  let map = null;
  /** @type {import("./series.js").Range?} */
  let framed = null;
  let isSteered = false;
  element.hidden = true;
  for (const type of ["pointerdown", "wheel", "keydown"]) {
    canvas.addEventListener(type, () => { isSteered = true; }, { passive: true });
  }
  return {
    element,
    /** @param {import("./series.js").Range} range */
    draw(range) {
      const places = placesIn(range);
      const last = places.at(-1);
      element.hidden = !last;
      if (!last) return;
      map ??= openMap(canvas, page);
      map.invalidateSize();
      line.setLatLngs(places).addTo(map);
      head.setLatLng(last).addTo(map);
      if (!isSteered && (framed !== range || !map.getBounds().contains(last))) frame(map, places);
      framed = range;
    },
  };
}
