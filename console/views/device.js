// One device: its latest values, history, track, pictures, points, ring and rejects.
import { ApiError, get, isAdmin, urlOf } from "../api.js";
import { empty, fill, h, heading } from "../dom.js";
import { HOUR, SECOND, visibleId } from "../format.js";
import { alertList } from "../parts/alert-lists.js";
import { History } from "../parts/history.js";
import { Latest } from "../parts/latest.js";
import { fileFields, pictures } from "../parts/pictures.js";
import { pointsTable } from "../parts/points.js";
import { TimeRange } from "../parts/range.js";
import { DeviceRecord } from "../parts/record.js";
import { rejects } from "../parts/rejects.js";
import { loadOldest, POINTS_MAX, pointsOf } from "../parts/series.js";
import { track } from "../parts/track.js";
import { follow, loader, repeat } from "../tasks.js";

/** @typedef {import("../api.js").Device} Device */

/** @param {Device} device @param {number} newest */
function usualRange({ ring }, newest) {
  const isFew = (ring?.end ?? 0) - (ring?.oldest ?? 0) <= POINTS_MAX;
  return isFew || newest < Date.now() - HOUR ? "all" : "1h";
}

/**
 * @param {HTMLElement} root @param {AbortSignal} page @param {Device} device
 * @param {(news?: string) => void} reopen
 */
async function open(root, page, device, reopen) {
  const { id } = device;
  /** @type {DeviceRecord} */
  const record = new DeviceRecord(page, device, {
    range: () => range, onRewrite: reopen,
    onGone: () => reopen("It has been removed or renamed, or is no longer yours to see.") });
  const latest = new Latest(() => record.declared);
  const loadLatest = async () =>
    latest.take((await get(pointsOf(id), { latest: true }, page)).latest);
  await loadLatest();

  const range = new TimeRange(usualRange(device, latest.newest),
    { oldest: (signal) => loadOldest(record.device, signal), newest: () => latest.newest });
  const files = () => fileFields(latest.values.keys());
  const [route, gallery] = [track(page, id, range), pictures(page, id, range, files)];
  const points = pointsTable(page, id, range);
  const history = new History(page, {
    range, latest, device: () => record.device, declared: () => record.declared,
    isStale: () => points.isStale || (files().length > 0 && gallery.isStale),
    onLoad(numbers, hasNewPoints) {
      route.draw(numbers);
      points.refresh(hasNewPoints);
      gallery.element.hidden = !files().length;
      if (files().length) gallery.refresh(hasNewPoints);
    } });
  gallery.element.hidden = true;
  fill(root, record.top, alertList(page, "firing", { device: id, hidesIfEmpty: true }),
    latest.element, range.element, h("div", { class: "columns" },
      h("div", {}, gallery.element, route.element, history.element, points.element,
        alertList(page, "history", { device: id, hidesIfEmpty: true }), rejects(page, id)),
      record.side));
  latest.draw();
  history.reload();

  let hasGap = false;
  follow(urlOf(["devices", id, "live"]), page, {
    point(point) {
      latest.note(point);
      history.note(Date.parse(point.time));
    },
    gap: () => { hasGap = true; },
    state: (isLive) => fill(record.live, isLive ? "Updates live" : "Reconnecting…"),
  });
  repeat(SECOND / 2, page, () => latest.draw());
  repeat(SECOND / 2, page, () => history.tick());
  repeat(3 * SECOND, page, async () => {
    await record.reload();
    // The stream has only the points of this broker, and others may store some too.
    if (!hasGap && !(Date.parse(record.device.datafifo?.time ?? "") > latest.newest)) return;
    hasGap = await loadLatest().then(() => false, () => true);
    history.note();
  });
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {string} id */
export function showDevice(root, page, id) {
  let news = "";
  const reload = loader(root, page, async (signal) => {
    try {
      await open(root, signal, await get(["devices", id], {}, signal), (why = "") => {
        news = why;
        reload();
      });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      fill(root, heading(visibleId(id)), empty("No such device", news || (isAdmin()
        ? "None with this id is registered." : "It does not exist, or it is not yours to see.")),
      isAdmin() && rejects(signal, id));
    }
  });
  reload();
}
