// Saving a device's points as a file.
import { fetchOk, urlOf } from "../api.js";
import { h } from "../dom.js";
import { MINUTE, plainName } from "../format.js";
import { ask } from "./dialog.js";
import { CALENDAR, ZONE } from "./steps.js";

/** @param {string} id @param {import("./range.js").TimeRange} range */
export function exportPoints(id, range) {
  const shown = range.query;
  return ask({
    title: "Export", action: "Download",
    fields: [
      { name: "format", label: "Format", choices: [["csv", "CSV"], ["jsonl", "JSON Lines"],
        ["geojson", "GeoJSON, of positions"], ["gpx", "GPX, of positions"]] },
      { name: "range", label: "Points",
        choices: [["shown", range.text], ["all", "All that the ring holds"]] },
      { name: "every", label: "A row for", value: range.step?.every ?? "",
        when: ({ format }) => format === "csv",
        choices: [["", "Each point"], ...CALENDAR.map(({ name, every }) =>
          /** @type {[string, string]} */ ([every, `Each ${name}, with its figures`]))] }],
    // A plain link would save an error, or half a file, as if all were well.
    async submit({ format, range: choice, every }) {
      const figures = format === "csv" && every
        && { every, zone: ZONE, stats: "count,min,mean,max,increase" };
      const response = await fetchOk(urlOf(["devices", id, "points"],
        { format, ...figures, ...choice === "shown" && shown }), {});
      const file = await response.blob().catch(() => {
        throw new Error("the export broke off, so nothing was saved; try again");
      });
      if (!file.size) throw new Error("there are no points in this range");
      const isOfPlaces = format === "gpx" || format === "geojson";
      if (isOfPlaces && !/ lat="|"coordinates": ?\[[^\]]/.test(await file.slice(0, 1e5).text())) {
        throw new Error("there are no positions in this range");
      }
      const href = URL.createObjectURL(file);
      h("a", { href, download: `${plainName(id)}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), MINUTE);
    },
  });
}
