// Devices that are chosen by their tags or ids.
import { getAll, listOf } from "../api.js";
import { counted } from "../format.js";

/**
 * @typedef {{devices: import("../api.js").Device[], query: import("../api.js").Query}} Choice
 *   `query` chooses them
 */

/**
 * @param {string} tags @param {string[] | null | undefined} ids @param {AbortSignal} signal
 * @returns {Promise<Choice>}
 */
export async function loadChoice(tags, ids, signal) {
  const { items, hasMore } =
    await getAll(["devices"], "devices", { tags }, signal, ids ? Infinity : undefined);
  if (hasMore) throw new Error(`these are over ${counted(items.length, "device")}; choose by tag`);
  const devices = items.filter(({ id }) => !ids || ids.includes(id));
  return { devices, query: { tags, devices: ids && listOf(devices.map(({ id }) => id)) } };
}

/**
 * A name and a query for each value of the tag.
 * @param {Choice} choice @param {string} tag
 * @returns {[string, import("../api.js").Query][]}
 */
export const groupsOf = ({ devices, query }, tag) =>
  [...new Set(devices.flatMap(({ tags }) => tags && Object.hasOwn(tags, tag) ? tags[tag] : []))]
    .sort(new Intl.Collator(undefined, { numeric: true }).compare).map((value) =>
      [`${tag} ${value}`, { ...query, tags: allOf(query.tags, listOf([`${tag}=${value}`])) }]);

/**
 * One filter of tags for the devices that pass both. A name that a filter has twice allows either
 * value, so they cannot just be joined.
 * @param {unknown} first @param {unknown} second @returns {string?} null if no device can
 */
export function allOf(first, second) {
  const [one, other] = [first, second].map((filter) =>
    (String(filter ?? "").match(/\s*"(\\.|[^"])*"|[^,]+/g) ?? []).map((item) => item.trim())
      .map((item) => item.startsWith('"') ? item.slice(1, -1).replace(/\\(.)/g, "$1") : item)
      .filter(Boolean).map((item) => item.split(/=(.*)/s, 2).map((part) => part.trim())));
  /** @param {string[][]} pairs @param {string[][]} against */
  const passing = (pairs, against) => pairs.filter(([name, value]) =>
    !against.some(([key]) => key === name)
    || against.some(([key, allowed]) => key === name && allowed === value));
  const kept = [...passing(one, other), ...passing(other, one)];
  return one.every(([name]) => kept.some(([key]) => key === name))
    ? listOf([...new Set(kept.map((pair) => pair.join("=")))]) : null;
}
