// A device's pictures and other files, newest first.
import { get, urlOf } from "../api.js";
import { button, card, empty, fill, h } from "../dom.js";
import { bytes, moment } from "../format.js";
import { loader } from "../tasks.js";

const PAGE_SIZE = 12;
const SEARCHED_AT_ONCE = 200;
const SEARCHES_MAX = 10;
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

/** @param {AbortSignal} page @param {string} device */
export function pictures(page, device) {
  const body = h("div");
  const gallery = h("div", { class: "gallery" });
  /** @type {Map<string, HTMLElement>} */
  let figures = new Map();
  /** @type {(number | null)[]} The seq before which each page begins. */
  let starts = [null];
  /** @type {number?} */
  let next = null;
  const turn = (/** @type {typeof starts} */ to) => {
    starts = to;
    reload();
  };
  const newer = button("Newer", () => turn(starts.slice(0, -1)));
  const older = button("Older", () => turn([...starts, next]));

  /** @param {import("../api.js").Point} point @returns {[string, HTMLElement][]} */
  const figuresOf = ({ time, fields }) => fileFields(Object.keys(fields)).map((field) => {
    const id = String(fields[`${field}.id`]);
    return [id, figures.get(id) ?? h("figure", {},
      preview(urlOf(["devices", device, "media", id]), String(fields[`${field}.media_type`]),
        `${field} of ${moment(time)}`),
      h("figcaption", {}, h("span", {}, moment(time)),
        h("span", {}, bytes(Number(fields[`${field}.size`])))))];
  });

  const reload = loader(body, page, async (signal) => {
    const path = ["devices", device, "points"];
    const { end } = await get(path, {}, signal);
    /** @type {typeof figures} */
    const found = new Map();
    let before = starts.at(-1) ?? end;
    // Readings may lie between the files.
    for (let round = 0; round < SEARCHES_MAX && before > 0 && found.size < PAGE_SIZE; round++) {
      const first = Math.max(0, before - SEARCHED_AT_ONCE);
      const reply = await get(path, { after: first - 1, limit: before - first }, signal);
      const points = reply.points.filter((/** @type {{seq: number}} */ { seq }) => seq < before);
      const isOldest = points[0]?.seq !== first;
      while (points.length && found.size < PAGE_SIZE) {
        const point = points.pop();
        before = point.seq;
        for (const [id, figure] of figuresOf(point)) found.set(id, figure);
      }
      if (isOldest && !points.length) before = 0;
    }
    next = before;
    newer.disabled = starts.length === 1;
    older.disabled = before === 0;
    // Moving a video would stop it.
    for (const [id, figure] of figures) if (!found.has(id)) figure.remove();
    [...found.values()].forEach((figure, index) => {
      if (gallery.children[index] !== figure) gallery.insertBefore(figure, gallery.children[index]);
    });
    figures = found;
    if (!found.size) fill(body, empty("No files among these points", "Look at older ones."));
    else if (!gallery.isConnected) fill(body, gallery);
  });

  const element = card("Pictures and files", body, h("div", { class: "segments" }, newer, older));
  element.hidden = true;
  return {
    element,
    async refresh() {
      element.hidden = false;
      if (starts.length === 1) await reload();
    },
  };
}
