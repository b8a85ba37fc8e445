// What is firing, and what has fired.
import { get } from "../api.js";
import { button, card, deviceLink, empty, h, refill, table } from "../dom.js";
import { distance, moment, reading, SECOND, span } from "../format.js";
import { afterTyping, loader, repeatGently } from "../tasks.js";

/**
 * @typedef {{alert: string, device: string, state: string, time: string, value: unknown,
 *   unit?: string}} Change
 */

const PAGE_SIZE = 50;
const LISTED_MAX = 10000;

/** @param {Change} change */
function valueOf({ value, unit }) {
  if (typeof value !== "number" || !unit) return value != null && reading(value);
  return unit === "s" ? span(value * SECOND) : distance(value);
}

/** @param {Change[]} changes */
export const changesTable = (changes) => table(
  [["Alert"], ["Device"], ["State"], ["Time"], ["Value", "number"]],
  changes.map((change) => [change.alert, change.device && deviceLink(change.device),
    h("span", { class: `state-name ${change.state === "firing" ? "problem" : ""}` }, change.state),
    moment(change.time), valueOf(change)]));

/** @param {string} name @param {string} label */
const filter = (name, label) => h("input",
  { type: "search", name, placeholder: label, "aria-label": label, autocapitalize: "off" });

/**
 * @param {AbortSignal} page @param {"firing" | "history"} kind
 * @param {{device?: string, hidesIfEmpty?: boolean}} [choice]
 */
export function alertList(page, kind, { device, hidesIfEmpty } = {}) {
  const body = h("div");
  const filters = kind === "firing" ? [] : [filter("alert", "Only this alert"),
    ...device ? [] : [filter("device", "Only this device's id")]];
  let start = 0;
  /** @param {number} to */
  const turn = (to) => {
    start = Math.max(0, Math.min(to, LISTED_MAX - PAGE_SIZE));
    reload();
  };
  const [back, forth] = [button("Previous", () => turn(start - PAGE_SIZE)),
    button("Next", () => turn(start + PAGE_SIZE))];
  const pager = h("div", { class: "pager", hidden: true }, back, forth);
  const element = card(kind === "firing" ? "Firing" : "History of alerts",
    h("div", { class: "stack" }, body, pager), ...filters);
  element.hidden = Boolean(hidesIfEmpty);
  const reload = loader(body, page, async (signal) => {
    const only = Object.fromEntries(filters.map(({ name, value }) => [name, value.trim()]));
    const isNarrowed = Object.values(only).some(Boolean);
    const reply = await get([kind === "firing" ? kind : "alert-history"],
      { device, ...only, limit: start + PAGE_SIZE }, signal);
    const changes = reply[kind].slice(start);
    if (start && !changes.length) return turn(0);
    element.hidden = Boolean(hidesIfEmpty) && !changes.length && !isNarrowed;
    pager.hidden = !start && !reply.more;
    [back.disabled, forth.disabled] = [!start, !reply.more || start + PAGE_SIZE >= LISTED_MAX];
    const nothing = kind === "firing" ? "Nothing is firing" : "Nothing has fired yet";
    return refill(body,
      changes.length ? changesTable(changes) : empty(isNarrowed ? "Nothing matches" : nothing),
      ...(reply.warnings ?? []).map((/** @type {string} */ text) =>
        h("p", { class: "caption" }, text)));
  });
  for (const input of filters) input.oninput = afterTyping(page, () => turn(0));
  reload();
  repeatGently(3 * SECOND, page, reload);
  return element;
}
