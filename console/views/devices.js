// The list of devices, with a column of any field's latest values.
import { addressOf } from "../address.js";
import { get, getAll, isAdmin, listOf } from "../api.js";
import { button, deviceLink, empty, fill, h, heading, pill, select } from "../dom.js";
import { ago, moment, number, reading, tagLines, visibleId } from "../format.js";
import { LINE_COLOURS } from "../parts/chart.js";
import { editDevice } from "../parts/editors.js";
import { listing, PAGE_SIZE } from "../parts/listing.js";

/** @typedef {import("../api.js").Device & {latest?: {value: unknown, time: string}}} Listed */
/** @typedef {import("../parts/listing.js").Choice} Choice */

const SORTED_MAX = 10000;
/** @type {[string, string][]} */
const LAST_POINTS = [["", "Any last point"], ["heard 1h", "Heard within an hour"],
  ["heard 1d", "Heard within a day"], ["silent 1h", "Silent for an hour"],
  ["silent 1d", "Silent for a day"], ["silent 7d", "Silent for a week"],
  ["silent 30d", "Silent for 30 days"]];

/** @param {Listed} device @param {Choice} choice */
function row(device, { field }) {
  const { id, name, type, gateway, place, datafifo, latest, tags } = device;
  const time = datafifo?.time;
  return [
    h("div", {}, deviceLink(id, name), name && name !== id && h("small", {}, visibleId(id)),
      h("small", {}, tagLines(tags).join(", "))),
    pill(device), type, gateway, place, time ? h("span", { title: moment(time) }, ago(time)) : "–",
    ...field ? [latest ? h("span", { title: moment(latest.time) }, reading(latest.value)) : "–"]
      : []];
}

/**
 * @param {Listed[]} devices @param {string} field @param {import("../api.js").Query} which
 * @param {AbortSignal} signal
 */
async function addLatest(devices, field, which, signal) {
  const { items } = await getAll(["points"], "devices",
    { ...which, latest: true, fields: listOf([field]) }, signal, 5 * SORTED_MAX);
  const values = new Map(items.map(({ device, latest }) => [device, latest?.[field]]));
  for (const device of devices) device.latest = values.get(device.id);
}

/**
 * Devices without the field come last.
 * @param {number} sign @returns {(a: Listed, b: Listed) => number}
 */
const byValue = (sign) => ({ latest: a }, { latest: b }) => {
  if (!a || !b) return Number(!a) - Number(!b);
  return sign * (typeof a.value === "number" && typeof b.value === "number" ? a.value - b.value
    : reading(a.value).localeCompare(reading(b.value)));
};

/** @param {Choice} choice @param {AbortSignal} signal */
async function load({ search, gateway, status, last, field, sort, cursor, tags }, signal) {
  const [when, duration] = last?.split(" ") ?? [];
  const filter = { search, gateway, status, tags, ...when && { [when]: duration } };
  if (field && (sort === "highest" || sort === "lowest")) {
    const { items, hasMore } = await getAll(["devices"], "devices", filter, signal, SORTED_MAX);
    await addLatest(items, field, { gateway }, signal);
    const [start, end] = [Number(cursor ?? 0), Number(cursor ?? 0) + PAGE_SIZE];
    return { records: items.sort(byValue(sort === "highest" ? -1 : 1)).slice(start, end),
      next: end < items.length ? String(end) : null,
      note: hasMore ? `Sorted among the first ${number(items.length)}; narrow the search.` : "" };
  }
  const isByTime = sort === "newest" || sort === "oldest";
  /** @type {{devices: Listed[], next: string?}} */
  const { devices, next } = await get(["devices"],
    { ...filter, cursor, limit: PAGE_SIZE, sort: isByTime ? sort : null }, signal);
  // The server sorts by the registry's times, and gives fresher ones.
  if (isByTime) {
    devices.sort((a, b) => (sort === "newest" ? -1 : 1)
      * (a.datafifo?.time ?? "").localeCompare(b.datafifo?.time ?? ""));
  }
  if (field && devices.length) {
    await addLatest(devices, field, { devices: listOf(devices.map(({ id }) => id)) }, signal);
  }
  return { records: devices, next };
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {URLSearchParams} query */
export function showDevices(root, page, query) {
  const gateway = query.get("gateway");
  const compare = h("a", { hidden: true }, "Compare on a chart");
  /**
   * @param {string} title @param {string | undefined} sort in force @param {string} falling
   * @param {string} rising @returns {import("../dom.js").Column}
   */
  const sortable = (title, sort, falling, rising, style = "") => [
    button(title, () => list.choose({ sort: sort === falling ? rising : falling }),
      { class: "sort" }), style,
    sort === falling ? "descending" : sort === rising ? "ascending" : undefined];
  /** @type {ReturnType<typeof listing<Listed>>} */
  const list = listing(page, {
    name: "devices", row,
    async load(choice, signal) {
      const found = await load(choice, signal);
      const device = found.records.filter(({ latest }) => typeof latest?.value === "number")
        .slice(0, LINE_COLOURS.length).map(({ id }) => id);
      compare.hidden = !device.length;
      compare.href = addressOf("compare", { field: choice.field, device });
      return found;
    },
    columns: ({ field, sort }) => [
      [button("Device", () => list.choose({ sort: null }), { class: "sort" }), "",
        sort ? undefined : "ascending"],
      ["Status"], ["Type", "wide"], ["Gateway", "wide"], ["Place", "wide"],
      sortable("Last point", sort, "newest", "oldest"),
      ...field ? [sortable(field, sort, "highest", "lowest", "number")] : []],
    filters: [
      select([["", "On and off"], ["on", "On"], ["off", "Off"]],
        { name: "status", "aria-label": "Status" }),
      select(LAST_POINTS, { name: "last", "aria-label": "Last point" }),
      h("input", { name: "tags", placeholder: "Tags, as in floor=2", "aria-label": "Tags",
        autocapitalize: "off" }),
      h("input", { name: "field", placeholder: "Field to show", "aria-label": "Field to show",
        autocapitalize: "off" })],
    nothing: empty("No devices yet", isAdmin()
      ? "A device appears here with its first message."
      : "You see the devices of the gateways that an admin gives you."),
  });
  fill(root, heading(gateway ? `Devices of ${gateway}` : "Devices", compare, isAdmin()
    && button("Add device", async () => await editDevice() && list.reload(), { class: "primary" })),
  list.element);
}
