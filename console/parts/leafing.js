// The points of a range, a page at a time and newest first.
import { get, listOf } from "../api.js";
import { button, card, h } from "../dom.js";
import { loader } from "../tasks.js";
import { pointsOf } from "./series.js";

/**
 * With `fields`, only the points that have one of them.
 * @param {AbortSignal} page @param {string} device @param {import("./range.js").TimeRange} range
 * @param {{title: string, count: number, fields?: () => string[],
 *   draw: (body: HTMLElement, points: import("../api.js").Point[]) => void}} kind
 */
export function leafing(page, device, range, { title, count, fields, draw }) {
  const body = h("div");
  /** @type {string[]} The cursor of each page but the first. */
  let cursors = [];
  let next = "";
  let isStale = true;
  const newer = button("Newer", () => turn(cursors.slice(0, -1)), { disabled: true });
  const older = button("Older", () => turn([...cursors, next]), { disabled: true });
  /** @param {string[]} to */
  function turn(to) {
    cursors = to;
    // Until the page has come, a second click would start from the same place.
    newer.disabled = older.disabled = true;
    reload();
  }

  const reload = loader(body, page, async (signal) => {
    const asked = cursors;
    const reply = await get(pointsOf(device), { ...range.query, newest_first: true, limit: count,
      fields: fields && listOf(fields()), cursor: cursors.at(-1) }, signal).catch((error) => {
      // A rewrite of the ring ends its cursors.
      if (!signal.aborted) [cursors, isStale] = [[], true];
      throw error;
    });
    // Another range has been chosen meanwhile.
    if (asked !== cursors) return;
    next = reply.next;
    isStale = Boolean(reply.partial);
    newer.disabled = !cursors.length;
    older.disabled = !next;
    draw(body, reply.points);
    body.querySelector(".caption")?.remove();
    if (reply.partial) body.append(h("p", { class: "caption problem" }, "Some may be missing."));
  });
  range.listeners.push(() => {
    [cursors, isStale] = [[], true];
    newer.disabled = older.disabled = true;
  });
  return {
    element: card(title, body, h("div", { class: "segments" }, newer, older)),
    get isStale() {
      return isStale;
    },
    /** Call it once the range is settled. @param {boolean} hasNewPoints */
    refresh(hasNewPoints) {
      if (isStale || (hasNewPoints && !cursors.length && body.ariaBusy !== "true")) reload();
      isStale = false;
    },
  };
}
