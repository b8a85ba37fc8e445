// A device's pictures and other files, newest first.
import { urlOf } from "../api.js";
import { empty, fill, h } from "../dom.js";
import { bytes, localTime, moment } from "../format.js";
import { leafing } from "./leafing.js";

const PAGE_SIZE = 12;
const SHOWN = ["image/jpeg", "image/png", "image/gif", "image/webp", "image/avif"];

/** @param {Iterable<string>} names the fields that are files, among these dotted names */
export function fileFields(names) {
  const all = new Set(names);
  return [...all].flatMap((name) => name.match(/^(.*)\.sha256$/s)?.[1] ?? [])
    .filter((field) => all.has(`${field}.media_type`));
}

/** @param {string} url @param {string} type @param {string} title */
function preview(url, type, title) {
  if (type.startsWith("video/")) return h("video", { src: url, controls: true, preload: "none" });
  return h("a", { href: url, target: "_blank", class: "file" }, SHOWN.includes(type)
    ? h("img", { src: url, alt: title, loading: "lazy" }) : `Download ${type}`);
}

/**
 * @param {AbortSignal} page @param {string} device @param {import("./range.js").TimeRange} range
 * @param {() => string[]} names of the fields that are files
 */
export function pictures(page, device, range, names) {
  const gallery = h("div", { class: "gallery" });
  /** @type {Map<string, HTMLElement>} */
  let figures = new Map();

  /** @param {import("../api.js").Point} point @returns {[string, HTMLElement][]} */
  const figuresOf = ({ time, fields }) => fileFields(Object.keys(fields)).map((field) => {
    const id = String(fields[`${field}.id`]);
    const path = ["devices", device, "media", id];
    const name = `${device.slice(0, 30)}-${localTime(Date.parse(time))}`;
    return [id, figures.get(id) ?? h("figure", {},
      preview(urlOf(path), String(fields[`${field}.media_type`]), `${field} of ${moment(time)}`),
      h("figcaption", {}, h("span", {}, moment(time)),
        h("a", { href: urlOf(path, { save_as: name }) },
          `Save ${bytes(Number(fields[`${field}.size`]))}`)))];
  });

  return leafing(page, device, range, {
    title: "Pictures and files", count: PAGE_SIZE, fields: names,
    draw(body, points) {
      const found = new Map(points.flatMap(figuresOf));
      // Moving a video would stop it.
      for (const [id, figure] of figures) if (!found.has(id)) figure.remove();
      [...found.values()].forEach((figure, at) => {
        if (gallery.children[at] !== figure) gallery.insertBefore(figure, gallery.children[at]);
      });
      figures = found;
      if (!found.size) fill(body, empty("No files in this range", "Choose a longer one, or All."));
      else if (!gallery.isConnected) fill(body, gallery);
    },
  });
}
