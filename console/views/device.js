// One device: its latest values, history, track, pictures, ring and rejects.
import { ApiError, get, isAdmin, urlOf } from "../api.js";
import { button, card, empty, fill, h, heading, pill } from "../dom.js";
import { degrees, HOUR, moment, SECOND, span, unitsOf } from "../format.js";
import { ask } from "../parts/dialog.js";
import { editDevice, remove, resizeRing } from "../parts/editors.js";
import { History } from "../parts/history.js";
import { Latest } from "../parts/latest.js";
import { fileFields, pictures } from "../parts/pictures.js";
import { rejects } from "../parts/rejects.js";
import { ringDrawing } from "../parts/ring.js";
import { POINTS_MAX } from "../parts/series.js";
import { track } from "../parts/track.js";
import { follow, loader, repeat } from "../tasks.js";

/** @typedef {import("../api.js").Device} Device */

// Nobody can follow more points than this between two pictures, so those are drawn less often.
const FLOOD = 10;
const FLOOD_PAUSE = 3 * SECOND;

/** @param {string} id @param {History} history */
const exportPoints = (id, history) => ask({
  title: "Export", action: "Download",
  fields: [
    { name: "format", label: "Format", choices: [["csv", "CSV"], ["jsonl", "JSON Lines"],
      ["geojson", "GeoJSON, of positions"], ["gpx", "GPX, of positions"]] },
    { name: "range", label: "Points", choices: [["shown", "The range in the charts"],
      ["all", "All that the ring holds"]] }],
  async submit({ format, range }) {
    const [from, to] = range === "all"
      ? [] : [history.from, history.to + 1].map((time) => new Date(time).toISOString());
    h("a", { href: urlOf(["devices", id, "points"], { format, from, to }),
      download: `${id.replace(/[^\p{L}\p{N}_-]+/gu, "_")}.${format}` }).click();
  },
});

/** @param {Device} device */
function details({ id, type, gateway, place, location, registered, broker, datatype, datafifo }) {
  const rows = [["Id", id], ["Type", type], ["Gateway", gateway], ["Place", place],
    ["Location", degrees(location)], ["Prototype", datatype && "its own"],
    ["Interval", datafifo?.interval && span(datafifo.interval)],
    ["Registered", registered && moment(registered)], ["Broker", broker?.split(":")[0]]];
  return h("dl", {}, ...rows.filter(([, value]) => value)
    .flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {AbortSignal} page @param {Device} first @param {() => History} history */
function recordParts(page, first, history) {
  let device = first;
  const [title, facts, ring, about] = [h("h1"), h("p", { class: "facts" }), h("div"), h("div")];
  const live = h("span", { role: "status" });
  const units = new Map();
  let drawn = "";
  function draw() {
    if (drawn === JSON.stringify(device) && !ring.querySelector(".failure")) return;
    drawn = JSON.stringify(device);
    document.title = `${device.name || device.id} · ringstore`;
    for (const [name, unit] of unitsOf(device.prototype)) units.set(name, unit);
    fill(title, device.name || device.id);
    fill(facts, pill(device.status), device.description && h("span", {}, device.description), live);
    fill(ring, device.ring ? ringDrawing(device.ring)
      : empty("No ring yet", "It is made with the first point."));
    fill(about, details(device));
  }
  const reload = loader(ring, page, async (signal) => {
    device = await get(["devices", device.id], {}, signal);
    draw();
  });
  const leave = () => { location.hash = "#/devices"; };
  const resize = async () => await resizeRing(device) && [reload(), history().reload()];
  draw();
  return {
    reload, units, live,
    top: h("div", {}, h("div", { class: "heading" }, title, h("div", { class: "actions" },
      button("Export", () => exportPoints(device.id, history())),
      isAdmin() && button("Edit", () => editDevice(device).then(reload)),
      isAdmin() && button("Remove", async () => await remove("device", device) && leave()))),
    facts),
    side: h("div", {}, card("Ring", ring, isAdmin() && button("Resize", resize)),
      card("Details", about)),
  };
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {Device} device */
async function open(root, page, device) {
  const { id } = device;
  /** @type {ReturnType<typeof recordParts>} */
  const record = recordParts(page, device, () => history);
  const latest = new Latest(record.units);
  const [route, gallery, refused] = [track(page), pictures(page, id), rejects(page, id)];
  const history = new History(page, id, {
    units: record.units, newest: () => latest.newest, onDraw: route.draw,
    isCharted: (name) => name !== "lat" && name !== "lon" && !latest.isPartOfFile(name) });
  let hasNewFiles = false;
  let hasGap = false;
  async function loadLatest() {
    const reply = await get(["devices", id, "points"], { latest: true }, page);
    for (const [name, { time, value }] of Object.entries(reply.latest)) {
      latest.note(name, time, value);
    }
    hasNewFiles = fileFields(latest.values.keys()).length > 0;
  }
  let [arrived, drawnAt] = [0, 0];
  async function tick() {
    if (arrived > FLOOD && Date.now() - drawnAt < FLOOD_PAUSE) return;
    [arrived, drawnAt] = [0, Date.now()];
    latest.draw();
    history.element.hidden = ![...latest.values].some(([name, { value }]) =>
      typeof value === "number" && !latest.isPartOfFile(name));
    const isGalleryDue = hasNewFiles;
    hasNewFiles = false;
    await Promise.all([history.tick(), isGalleryDue && gallery.refresh()]);
  }

  await loadLatest();
  fill(root, record.top, latest.element, h("div", { class: "columns" },
    h("div", {}, gallery.element, route.element, history.element,
      card("Rejected messages", refused.element)), record.side));
  const isFew = (device.ring?.end ?? 0) - (device.ring?.oldest ?? 0) <= POINTS_MAX;
  history.follow(isFew || latest.newest < Date.now() - HOUR ? Infinity : HOUR);
  follow(urlOf(["devices", id, "live"]), page, {
    point(point) {
      arrived++;
      for (const [name, value] of Object.entries(point.fields)) {
        latest.note(name, point.time, value);
      }
      hasNewFiles ||= fileFields(Object.keys(point.fields)).length > 0;
      history.add(point);
    },
    gap: () => { hasGap = true; },
    state: (isLive) => fill(record.live, isLive ? "Updates live" : "Reconnecting…"),
  });
  tick();
  repeat(SECOND / 2, page, tick);
  repeat(3 * SECOND, page, async () => {
    await record.reload();
    if (!hasGap) return;
    hasGap = await loadLatest().then(() => false, () => true);
    history.noteGap();
  });
  repeat(10 * SECOND, page, refused.reload);
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {string} id */
export function showDevice(root, page, id) {
  loader(root, page, async (signal) => {
    try {
      await open(root, page, await get(["devices", id], {}, signal));
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      fill(root, heading(id), empty("No such device", isAdmin()
        ? "None with this id is registered." : "It does not exist, or it is not yours to see."),
      isAdmin() && card("Rejected messages", rejects(page, id).element));
    }
  })();
}
