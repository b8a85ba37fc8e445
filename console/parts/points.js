// A table of the points as they were stored.
import { empty, h, refill, table } from "../dom.js";
import { moment, numberIn, reading } from "../format.js";
import { leafing } from "./leafing.js";

const PAGE_SIZE = 15;
const FIELDS_MAX = 100;
const VALUE_MAX = 300;

/** @param {[string, unknown]} field */
function pair([name, value]) {
  const text = numberIn(value) == null ? reading(value) : JSON.stringify(value);
  return h("span", {}, h("span", { class: "muted" }, name), " ",
    text.length > VALUE_MAX ? `${text.slice(0, VALUE_MAX)}…` : text);
}

/** @param {import("../api.js").Point} point */
function row({ time, _clock, fields }) {
  const all = Object.entries(fields);
  return [
    h("span", { title: time }, moment(time), _clock != null
      && h("small", { class: "problem" }, `Arrival; the device said ${reading(_clock)}`)),
    h("div", { class: "pairs" }, ...all.slice(0, FIELDS_MAX).map(pair),
      all.length > FIELDS_MAX && `and ${all.length - FIELDS_MAX} more`)];
}

/**
 * @param {AbortSignal} page @param {string} device @param {import("./range.js").TimeRange} range
 */
export const pointsTable = (page, device, range) => leafing(page, device, range, {
  title: "Points", count: PAGE_SIZE,
  draw: (body, points) => refill(body, points.length
    ? table([["Time", "time"], ["Fields"]], points.map(row))
    : empty("No points in this range", "Older ones may be left only as statistics.")),
});
