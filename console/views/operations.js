// The brokers that write to the database, and who changed what.
import { get } from "../api.js";
import { card, empty, fill, h, heading, refill, table } from "../dom.js";
import { ago, bytes, lossText, moment, SECOND, visibleId } from "../format.js";
import { afterTyping, loader, repeatGently } from "../tasks.js";

/**
 * @typedef {{name: string, state: string, seen?: string, backlog_bytes?: number}} Broker
 * @typedef {import("../format.js").Loss & {time: string, who: string, via: string, action: string,
 *   kind: string, id: string, detail?: string}} Entry
 */

const ENTRIES_MAX = 200;

/** @param {Broker} broker */
const brokerRow = ({ name, state, seen, backlog_bytes: backlog }) => [name,
  h("span", { class: state !== "running" && state !== "stopped" && "problem" }, state),
  seen && ago(seen), backlog != null && bytes(backlog)];

/** @param {Entry} entry */
const entryRow = (entry) => [moment(entry.time),
  h("div", {}, entry.who, h("small", {}, `by ${entry.via}`)),
  h("div", {}, `${entry.action} ${entry.kind} ${visibleId(entry.id)}`,
    h("small", {}, entry.detail)), lossText(entry)];

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showOperations(root, page) {
  const [brokers, entries] = [h("div"), h("div")];
  const id = h("input", { type: "search", name: "id", placeholder: "Only this id",
    "aria-label": "Only this id", autocapitalize: "off" });
  const loadBrokers = loader(brokers, page, async (signal) => refill(brokers,
    table([["Broker"], ["State", "state-name"], ["Seen"], ["Backlog", "number"]],
      (await get(["brokers"], {}, signal)).brokers.map(brokerRow))));
  const loadEntries = loader(entries, page, async (signal) => {
    const { audit } = await get(["audit"], { id: id.value.trim(), limit: ENTRIES_MAX }, signal);
    refill(entries, audit.length
      ? table([["Time", "time"], ["Who"], ["What"], ["Deleted", "wide"]], audit.map(entryRow))
      : empty("No changes"),
    audit.length === ENTRIES_MAX && h("p", { class: "caption" }, `The newest ${ENTRIES_MAX}.`));
  });
  id.oninput = afterTyping(page, loadEntries);
  fill(root, heading("Operations"), card("Brokers", brokers),
    card("Who changed what", entries, id));
  const reload = () => Promise.all([loadBrokers(), loadEntries()]);
  reload();
  repeatGently(5 * SECOND, page, reload);
}
