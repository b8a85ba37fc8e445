// Whether data is arriving, whether it is being stored, and what is being rejected.
import { get, isAdmin } from "../api.js";
import { card, fill, h, heading, tile } from "../dom.js";
import { bytes, counted, MINUTE, number, rough, SECOND, span } from "../format.js";
import { chart } from "../parts/chart.js";
import { rejects } from "../parts/rejects.js";
import { loader, repeat } from "../tasks.js";

/**
 * @typedef {{time: string, database: string, devices: {on: number, off: number}?,
 *   counters: Record<string, number>?, journal_max: number}} Overview
 */

const POLL = 2 * SECOND;
const KEPT = 5 * MINUTE;
const DATABASE = new Map([
  ["up", ["Up", "MongoDB takes writes", "good"]],
  ["down", ["Down", "Messages wait in the journal", "bad"]],
  ["connecting", ["Connecting", "Messages wait in the journal", ""]],
]);

/** @param {Overview} overview */
function commonTiles({ database, devices }) {
  const [state, note, mood] = DATABASE.get(database) ?? [database];
  /** @param {"on" | "off"} status @param {string} meaning */
  const count = (status, meaning) => tile(`Devices ${status}`,
    devices ? h("a", { href: `#/devices?status=${status}` }, number(devices[status])) : "–",
    devices ? meaning : "Unknown without MongoDB");
  return [tile("Database", state, note, mood), count("on", "Not overdue"),
    count("off", "Overdue or unheard")];
}

/** @param {Record<string, number>} counters @param {number} room @param {number} [rate] */
function flowTiles(counters, room, rate) {
  const waiting = counters.backlog_bytes;
  const turnedAway = counters.refused + counters.dropped;
  return [
    tile("Messages a second", rate == null ? "–" : rough(rate),
      `${counted(counters.stored, "point")} stored`),
    tile("Backlog", bytes(waiting),
      waiting ? `Oldest: ${span(counters.oldest_unflushed_ms)}` : "All is stored",
      waiting > room / 2 ? "bad" : ""),
    tile("Rejected", number(counters.rejected),
      turnedAway ? `${number(turnedAway)} met a full journal`
        : `${number(counters.ignored)} ignored as empty`,
      turnedAway ? "bad" : "")];
}

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showOverview(root, page) {
  const tiles = h("div", { class: "tiles six" });
  const hint = h("p", { class: "hint", hidden: true },
    "No message has arrived since the start. Only topics that a type matches are stored; try ",
    h("code", {}, "ringstore check --topic … --payload …"), " with one of yours.");
  const graph = chart(page, "Messages", "a second");
  const recent = rejects(page);
  /** @type {import("../parts/chart.js").Series} */
  const rates = { times: [], values: [] };
  /** @type {Overview?} */
  let before = null;

  const reload = loader(tiles, page, async (signal) => {
    /** @type {Overview} */
    const overview = await get(["overview"], {}, signal);
    const { counters } = overview;
    const now = Date.parse(overview.time);
    if (counters && before?.counters) {
      const received = Math.max(0, counters.received - before.counters.received);
      rates.values.push(received * SECOND / Math.max(1, now - Date.parse(before.time)));
      rates.times.push(now);
      while (rates.times[0] < now - KEPT) [rates.times, rates.values].map((list) => list.shift());
    }
    before = overview;
    graph.draw(rates, Math.min(rates.times[0] ?? now, now - MINUTE), now);
    hint.hidden = counters?.received !== 0;
    const focused = [...tiles.querySelectorAll("a")].findIndex((link) => link.matches(":focus"));
    fill(tiles, ...counters ? flowTiles(counters, overview.journal_max, rates.values.at(-1)) : [],
      ...commonTiles(overview));
    tiles.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
  });

  fill(root, heading("Overview"), tiles, hint,
    isAdmin() && h("section", { class: "card" }, graph.element),
    card("Recent rejects", recent.element));
  reload();
  repeat(POLL, page, reload);
  repeat(2 * POLL, page, recent.reload);
}
