// Where a device has been, over the range of its charts.
import { get } from "../api.js";
import { button, card, colour, fill, h, refill, table } from "../dom.js";
import { counted, distance, moment, rough, SECOND, span } from "../format.js";
import { loader } from "../tasks.js";
import * as L from "../vendor/leaflet.js";
import { dot, frame, openMap } from "./map.js";
import { pointsOf } from "./series.js";

/**
 * @typedef {{start: string, duration: number, distance: number, max_speed: number,
 *   ongoing?: boolean, path?: import("../api.js").Place[]}} Trip
 * @typedef {{entered: string, left: string?, duration: number}} Visit
 */

const LISTED_MAX = 50;
const VISIT_RADIUS = 100;

/**
 * Longitudes go on past 180°, so that a line does not circle the world.
 * @param {import("../api.js").Place[]} places @param {number} [near] a longitude
 * @returns {L.LatLngTuple[]}
 */
const unwrapped = (places, near) => places.map(({ lat, lon }) =>
  [lat, near = lon + 360 * Math.round(((near ?? lon) - lon) / 360)]);

/** @param {import("./series.js").Numbers} numbers */
function placesIn({ fields }) {
  const [lat, lon] = [fields.get("lat"), fields.get("lon")];
  const longitudes = new Map(lon?.times.map((time, index) => [time, lon.tallies[index]]));
  return unwrapped((lat?.tallies ?? []).flatMap(({ sum, count }, index) => {
    const tally = longitudes.get(lat?.times[index] ?? 0);
    // The mean of 179 and -179 is no place on the way.
    return tally && tally.max - tally.min <= 180
      ? { lat: sum / count, lon: tally.sum / tally.count } : [];
  }).filter((place) => Math.abs(place.lat) <= 90 && Math.abs(place.lon) <= 180));
}

/** @param {{next?: string, warnings?: string[]}} reply */
const notesOf = ({ next, warnings = [] }) =>
  [...next ? [`These are the first ${LISTED_MAX}; choose a shorter range for the rest.`] : [],
    ...warnings].map((text) => h("p", { class: "caption" }, text));

/** @param {Trip[]} trips */
const tripsTable = (trips) => table(
  [["Trip"], ["Took", "number"], ["Distance", "number"], ["Fastest", "number wide"]],
  trips.map((trip) => [`${moment(trip.start)}${trip.ongoing ? ", under way" : ""}`,
    span(trip.duration * SECOND), distance(trip.distance), `${rough(trip.max_speed * 3.6)} km/h`]));

/** @param {Visit[]} visits */
const visitsTable = (visits) => table([["Came"], ["Left"], ["Stayed", "number"]],
  visits.map(({ entered, left, duration }) =>
    [moment(entered), left ? moment(left) : "still there", span(duration * SECOND)]));

/**
 * @param {AbortSignal} page @param {string} device @param {import("./range.js").TimeRange} range
 */
export function track(page, device, range) {
  const canvas = h("div", { class: "map", role: "region", "aria-label": "Map of the track" });
  const [caption, trips, visits] = [h("p", { class: "muted" }), h("div"), h("div")];
  const line = L.polyline([], { color: colour("accent"), weight: 3, interactive: false });
  const fence = L.circle([0, 0], { radius: VISIT_RADIUS, color: colour("mark") });
  const means = L.layerGroup();
  const head = dot([0, 0], colour("mark"), colour("surface"));
  /** @type {L.Map?} */
  let map = null;
  /** @type {L.LatLngTuple[]?} */
  let meanPlaces = null;
  let isSteered = false;

  const loadTrips = loader(trips, page, async (signal) => {
    /** @type {{trips: Trip[], next?: string}} */
    const reply = await get(pointsOf(device),
      { ...range.query, trips: true, paths: Boolean(meanPlaces), limit: LISTED_MAX }, signal);
    const near = meanPlaces?.[0][1];
    if (meanPlaces) line.setLatLngs(reply.trips.map(({ path }) => unwrapped(path ?? [], near)));
    refill(trips, ...reply.trips.length ? [tripsTable(reply.trips), ...notesOf(reply)] : []);
  });
  const loadVisits = loader(visits, page, async (signal) => {
    if (!map) return;
    const { lat, lng } = fence.setLatLng(map.getCenter()).addTo(map).getLatLng().wrap();
    const reply = await get(pointsOf(device), { ...range.query, visits: true, limit: LISTED_MAX,
      near: `${lat.toFixed(7)},${lng.toFixed(7)},${VISIT_RADIUS}` }, signal);
    fill(visits, h("p", {}, `${counted(reply.visits.length, "visit")} within ${VISIT_RADIUS} m`),
      reply.visits.length > 0 && visitsTable(reply.visits), ...notesOf(reply));
  });
  const element = card("Track", h("div", { class: "stack" }, canvas, caption, visits, trips),
    button("Visits to the middle of the map", loadVisits));
  const forgetVisits = () => {
    fill(visits);
    fence.remove();
  };
  forgetVisits();
  range.listeners.push(forgetVisits, () => {
    isSteered = false;
    line.setLatLngs([]);
  });
  element.hidden = true;
  for (const type of ["pointerdown", "wheel", "keydown"]) {
    canvas.addEventListener(type, () => { isSteered = true; }, { passive: true });
  }
  return {
    element,
    /** @param {import("./series.js").Numbers} numbers */
    draw(numbers) {
      const places = placesIn(numbers);
      const last = places.at(-1);
      element.hidden = !last;
      if (!last) return;
      map ??= openMap(canvas, page);
      map.invalidateSize();
      // A line through mean positions would be a route that nobody took.
      meanPlaces = numbers.every ? places : null;
      if (!meanPlaces) line.setLatLngs(places);
      means.clearLayers().addTo(map);
      const color = colour("muted");
      for (const place of meanPlaces ?? []) {
        L.circleMarker(place, { radius: 2, color, interactive: false }).addTo(means);
      }
      caption.hidden = !meanPlaces;
      fill(caption, `Lines are the trips below. Each dot is the mean position of ${
        span(numbers.every)}, which may lie off the road.`);
      line.addTo(map);
      head.setLatLng(last).addTo(map);
      if (!isSteered) frame(map, places);
      loadTrips();
    },
  };
}
