// Whether data is arriving, whether it is being stored, and what is being rejected.
import { get, isAdmin } from "../api.js";
import { card, fill, h, heading, refill, table, tile } from "../dom.js";
import { ago, bytes, counted, MINUTE, moment, number, rough, SECOND, span } from "../format.js";
import { alertList } from "../parts/alert-lists.js";
import { chart } from "../parts/chart.js";
import { rejects } from "../parts/rejects.js";
import { loader, repeat } from "../tasks.js";

/**
 * @typedef {{name: string, state: string, seen: string, backlog_bytes: number,
 *   late: boolean}} Broker
 * @typedef {{time: string, database: string, devices: {on: number, off: number}?,
 *   counters: Record<string, number>?, journal_max: number, brokers: Broker[] | null,
 *   unmatched: {topic: string, time: string}[] | null}} Overview
 */

const POLL = 2 * SECOND;
const KEPT = 5 * MINUTE;
const STRAYS_SHOWN = 20;
const DATABASE = new Map([
  ["up", ["Up", "MongoDB takes writes", "good"]],
  ["down", ["Down", "Messages wait in the journal", "bad"]],
  ["connecting", ["Connecting", "Messages wait in the journal", ""]],
]);

/** @param {Overview} overview */
function commonTiles({ database, devices }) {
  const [state, note, mood] = DATABASE.get(database) ?? [database];
  /** @param {"on" | "off"} status @param {import("../dom.js").Child} meaning */
  const count = (status, meaning) => tile(`Devices ${status}`,
    devices ? h("a", { href: `#/devices?status=${status}` }, number(devices[status])) : "–",
    devices ? meaning : "Unknown without MongoDB");
  return [tile("Database", state, note, mood),
    count("on", h("a", { href: "#/devices?status=on&last=silent+1d" }, "Which are silent?")),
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

/** @param {Broker[]} brokers */
const brokersTable = (brokers) => table(
  [["Broker"], ["State"], ["Backlog", "number"], ["Last heard", "number"]],
  brokers.map(({ name, state, late, backlog_bytes, seen }) => [h("code", {}, name),
    late && state === "running" ? "running, but behind" : state, bytes(backlog_bytes), ago(seen)]));

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showOverview(root, page) {
  const tiles = h("div", { class: "tiles six" });
  const hint = h("p", { class: "hint", hidden: true },
    "No message has arrived since the start. Only topics that a type matches are stored; try ",
    h("code", {}, "ringstore check --topic … --payload …"), " with one of yours.");
  const graph = chart(page, "Messages", "a second", { fromZero: true });
  const strays = h("div");
  const search = h("input", { type: "search", name: "topic", placeholder: "Search topics",
    "aria-label": "Search topics", oninput: () => drawStrays() });
  const unmatched = card("Topics that no type takes", h("div", { class: "stack" },
    h("p", { class: "caption" },
      "A sample. These messages are not stored; a preset or a type would take them."),
    h("div", { class: "filters" }, search), strays));
  unmatched.hidden = true;
  const brokerList = h("div");
  const brokers = card("Brokers", brokerList);
  brokers.hidden = true;
  /** @type {{times: number[], values: number[]}} */
  const rates = { times: [], values: [] };
  const tell = (/** @type {number} */ at) =>
    `${moment(rates.times[at])}: ${rough(rates.values[at])} a second`;
  /** @type {Overview?} */
  let before = null;

  function drawStrays() {
    const found = (before?.unmatched ?? [])
      .filter(({ topic }) => topic.toLowerCase().includes(search.value.trim().toLowerCase()));
    const rootOf = (/** @type {{topic: string}} */ { topic }) => topic.split("/")[0];
    /** @param {{topic: string}} stray */
    const alike = (stray) => found.filter((other) => rootOf(other) === rootOf(stray)).length;
    // The odd one out comes first, as it is the likeliest mistake.
    found.sort((a, b) => alike(a) - alike(b) || a.topic.localeCompare(b.topic));
    refill(strays, table([["Topic"], ["Seen", "number"]], found.slice(0, STRAYS_SHOWN)
      .map(({ topic, time }) => [h("code", {}, topic), ago(time)])), found.length > STRAYS_SHOWN
      && h("p", { class: "caption" }, `Search to see the other ${found.length - STRAYS_SHOWN}.`));
  }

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
    graph.draw({ times: rates.times, lines: [rates.values], tell },
      Math.min(rates.times[0] ?? now, now - MINUTE), now);
    hint.hidden = counters?.received !== 0;
    refill(tiles, ...counters ? flowTiles(counters, overview.journal_max, rates.values.at(-1)) : [],
      ...commonTiles(overview));
    brokers.hidden = (overview.brokers?.length ?? 0) < 2;
    refill(brokerList, brokersTable(overview.brokers ?? []));
    unmatched.hidden = !overview.unmatched?.length;
    drawStrays();
  });

  fill(root, heading("Overview"), tiles, hint, alertList(page, "firing", { hidesIfEmpty: true }),
    isAdmin() && h("section", { class: "card" }, graph.element), brokers, rejects(page), unmatched);
  reload();
  repeat(POLL, page, reload);
}
