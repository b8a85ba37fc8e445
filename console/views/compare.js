// One field of several devices on one chart.
import { currentAddress, remember } from "../address.js";
import { get, listOf } from "../api.js";
import { button, card, deviceLink, empty, fill, h, heading, refill, table } from "../dom.js";
import { computed, number, numberIn, SECOND } from "../format.js";
import { chart, LINE_COLOURS } from "../parts/chart.js";
import { groupsOf, loadChoice } from "../parts/choice.js";
import { loadLine, pictureOf } from "../parts/comparison.js";
import { TimeRange } from "../parts/range.js";
import { loadOldest, pointsOf } from "../parts/series.js";
import { afterTyping, loader, repeatGently } from "../tasks.js";

/**
 * @typedef {import("../parts/series.js").Tally} Tally
 * @typedef {import("../parts/comparison.js").Line} Line
 */

const chosen = () => currentAddress().query.getAll("device").slice(0, LINE_COLOURS.length);

/** @param {Line} line @param {number} index @param {((ids: string[]) => void)?} choose */
function row({ id, tallies, problem }, index, choose) {
  const all = [...tallies.values()];
  const total = (/** @type {keyof Tally} */ key) => all.reduce((sum, tally) => sum + tally[key], 0);
  const min = Math.min(...all.map((tally) => tally.min));
  const max = Math.max(...all.map((tally) => tally.max));
  const swatch = h("i");
  swatch.style.background = `var(--${LINE_COLOURS[index]})`;
  return [h("div", {}, h("span", { class: "legend" }, h("span", {}, swatch,
    choose ? deviceLink(id) : id)),
    problem && h("small", { class: "problem" }, problem)),
  ...all.length ? [number(min), computed(total("sum") / total("count"), max - min), number(max)]
    : ["–", "–", "–"],
  h("div", { class: "actions" }, choose && button("×",
    () => choose(chosen().filter((other) => other !== id)), { "aria-label": `Leave out ${id}` }))];
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {URLSearchParams} query */
export function showCompare(root, page, query) {
  const [fields, devices] = ["fields", "devices"].map((id) => h("datalist", { id }));
  const field = h("input", { name: "field", list: "fields", placeholder: "Field",
    "aria-label": "Field", value: query.get("field"), autocapitalize: "off" });
  const device = h("input", { name: "device", list: "devices", placeholder: "Device to add",
    "aria-label": "Device to add", autocapitalize: "off" });
  const tag = h("input", { name: "group", placeholder: "Tag to group by",
    "aria-label": "Tag to group by", value: query.get("group"), autocapitalize: "off" });
  /** The day on which the field begins, for the groups. @param {AbortSignal} signal */
  async function oldestOfAll(signal) {
    if (!tag.value.trim() || !field.value.trim()) return 0;
    const { buckets } = await get(["points"], { combine: true, from: "0001-01-01", every: "1d",
      fields: listOf([field.value.trim()]), stats: "count", limit: 1 }, signal);
    return Date.parse(buckets[0]?.time) || 0;
  }
  const range = new TimeRange("24h", { newest: () => 0, async oldest(signal) {
    const times = await Promise.all([oldestOfAll(signal), ...chosen().map((id) =>
      get(["devices", id], {}, signal).then((record) => loadOldest(record, signal))
        .catch(() => 0))]);
    return times.some(Boolean) ? Math.min(...times.filter(Boolean)) : 0;
  } });
  const graph = chart(page, "", "", { lines: LINE_COLOURS.length, zoom: range.zoom });
  graph.element.classList.add("tall");
  const [body, figures] = [h("div"), h("div")];

  /** @param {string[]} ids */
  function choose(ids) {
    remember({ device: [...new Set(ids)] }, true);
    suggestFields();
    reload();
  }
  /** @param {HTMLElement} list @param {string[]} names */
  const offer = (list, names) => fill(list, ...names.map((value) => h("option", { value })));
  async function suggestFields() {
    const [id] = chosen();
    const reply = id && await get(pointsOf(id), { latest: true }, page).catch(() => null);
    offer(fields, Object.entries(reply?.latest ?? {})
      .filter(([, { value }]) => numberIn(value) != null).map(([name]) => name));
  }
  async function suggestDevices() {
    const reply = await get(["devices"], { search: device.value, limit: 20 }, page)
      .catch(() => null);
    offer(devices, reply?.devices.map((/** @type {{id: string}} */ { id }) => id) ?? []);
  }

  const reload = loader(body, page, async (signal) => {
    const [name, group, ids] = [field.value.trim(), tag.value.trim(), chosen()];
    device.disabled = ids.length === LINE_COLOURS.length;
    await range.settle(signal);
    if (!name || !(ids.length || group)) {
      fill(body, empty(ids.length ? `Name a field of ${ids.join(", ")}` : "Nothing to compare yet",
        `Give a field, and add up to ${LINE_COLOURS.length} devices or name a tag.`));
      return;
    }
    const groups = group ? groupsOf(await loadChoice("", null, signal), group) : [];
    const lines = [];
    for (const id of ids) lines.push(await loadLine(id, name, range, signal));
    for (const [label, source] of groups.slice(0, LINE_COLOURS.length - ids.length)) {
      lines.push(await loadLine(label, name, range, signal, source));
    }
    const left = ids.length + groups.length - lines.length;
    graph.element.querySelector("figcaption strong")?.replaceChildren(name);
    graph.draw(pictureOf(lines, range), range.from, range.to);
    refill(figures, table([["Device"], ["Least", "number"], ["Mean", "number"],
      ["Greatest", "number"], [""]],
    lines.map((line, index) => row(line, index, index < ids.length ? choose : null))),
    group && h("p", { class: "caption" }, groups.length
      ? `A group's line is the mean of all its points.${left ? ` ${left} more are left out.` : ""}`
      : `No device has a tag "${group}".`));
    if (!figures.isConnected) fill(body, graph.element, figures);
  });

  field.oninput = tag.oninput = afterTyping(page, () => {
    remember({ field: field.value.trim(), group: tag.value.trim() });
    reload();
  });
  device.oninput = afterTyping(page, suggestDevices);
  const adding = h("form", { class: "filters", onsubmit(event) {
    event.preventDefault();
    if (device.value) choose([...chosen(), device.value]);
    device.value = "";
  } }, field, device, h("button", {}, "Add"), tag, fields, devices);
  range.listeners.push(reload);
  fill(root, heading("Compare"), range.element, card("Devices", h("div", { class: "stack" },
    adding, body)));
  suggestFields();
  suggestDevices();
  reload();
  repeatGently(10 * SECOND, page, async () => range.reach && reload());
}
