// Adding, changing and removing records. Each edit names the version that it started from.
import { ApiError, get, getAll, send } from "../api.js";
import { h } from "../dom.js";
import { degrees, lossText, tagLines, visibleId } from "../format.js";
import { ask, checkRepeated, newPassword } from "./dialog.js";

/** @typedef {import("./dialog.js").Field} Field */
/** @typedef {import("./dialog.js").Values} Values */
/** @typedef {import("../api.js").Device} Device */
/** @typedef {{id: string, version: number}} Stored */

/** @param {import("../api.js").Sited} [record] @returns {Field[]} */
const sitedFields = (record) => [
  { name: "name", label: "Name", value: record?.name },
  { name: "description", label: "Description", value: record?.description },
  { name: "place", label: "Place", value: record?.place },
  { name: "location", label: "Location", value: degrees(record?.location ?? null),
    hint: "Latitude and longitude in degrees, as in 48.14, 11.58" },
];

/**
 * Takes decimal commas too, but not "48,14", which could be one number or two.
 * @param {string} text
 */
export function placeIn(text) {
  const [lat, lon, more] = text.trim()
    .split(text.includes(".") ? /[\s,;]+/ : /,?\s+|\s*;\s*/).filter(Boolean)
    .map((part) => Number(part.replace(",", ".")));
  if (Number.isFinite(lat) && Number.isFinite(lon) && more == null) return { lat, lon };
  throw new Error("write both degrees with a space between them, as in 48.14, 11.58");
}

/** @param {string} text @returns {Record<string, string>} */
export const tagsIn = (text) => Object.fromEntries(text.split("\n")
  .filter((line) => line.trim()).map((line) => {
    const [name, value] = line.split(/=(.*)/s).map((part) => part.trim());
    if (!name || !value) throw new Error(`write the tag ${line.trim()} as name=value`);
    return [name, value];
  }));

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isObject = (value) => typeof value === "object" && value != null && !Array.isArray(value);

/**
 * Makes the changes from `before` to `mine` in `theirs`.
 * @param {unknown} before @param {unknown} mine @param {unknown} theirs @returns {unknown}
 */
function merged(before, mine, theirs) {
  if (JSON.stringify(before) === JSON.stringify(mine)) return theirs;
  // "number" is short for {"type": "number"}.
  const base = isObject(mine) && typeof theirs === "string" ? { type: theirs } : theirs;
  if (!isObject(mine) || !isObject(base)) return mine;
  return Object.fromEntries(Object.keys({ ...base, ...mine })
    .map((key) => [key, merged(Object(before)[key], mine[key], base[key])])
    .filter(([, value]) => value !== undefined));
}

/** @param {string} name @param {string} text @param {string} before */
function valueOf(name, text, before) {
  if (name === "tags") {
    const [old, now] = [before, text].map(tagsIn);
    return Object.fromEntries(Object.keys({ ...old, ...now })
      .filter((key) => old[key] !== now[key]).map((key) => [key, now[key] ?? null]));
  }
  if (!text.trim()) return null;
  if (name === "location") return placeIn(text);
  try {
    return name === "datatype" ? JSON.parse(text) : text;
  } catch {
    throw new Error("the prototype is not valid JSON");
  }
}

/**
 * Gives a function that makes a change to the version in hand. After someone else's change it says
 * so, and takes up the new version for the next try.
 * @param {string} kind @param {Stored} record
 */
export function versioned(kind, { id, version }) {
  /** @param {(version: number) => Promise<unknown>} change */
  return async (change) => {
    try {
      return await change(version);
    } catch (error) {
      const isConflict = error instanceof ApiError && error.status === 409;
      const now = isConflict ? (await get([`${kind}s`, id])).version : version;
      if (now === version) throw error;
      version = now;
      throw new Error("someone else has changed it meanwhile; try again to make your change too",
        { cause: error });
    }
  };
}

/**
 * Only what was changed in the form is sent, so nothing else is overwritten.
 * @param {string} kind @param {Field[]} fields @param {Stored} [record]
 */
function edit(kind, fields, record) {
  const change = record && versioned(kind, record);
  const before = new Map(fields.map(({ name, value }) => [name, String(value ?? "")]));
  return ask({
    title: record ? `Edit ${visibleId(record.id)}` : `Add a ${kind}`,
    fields: record ? fields : [{ name: "id", label: "Id", required: true }, ...fields],
    action: record ? "Save" : "Add",
    async submit({ again, ...values }) {
      if (again != null) checkRepeated(values.password, again);
      const body = Object.fromEntries(Object.entries(values)
        .filter(([name, text]) => text.replaceAll("\r", "") !== (before.get(name) ?? ""))
        .map(([name, text]) => [name,
          valueOf(name, name === "id" ? text.trim() : text, before.get(name) ?? "")]));
      if (!change) return send("POST", [`${kind}s`], body);
      if (body.datatype) {
        const { prototype } = await get(["devices", record.id]);
        const shown = JSON.parse(before.get("datatype") || "{}");
        body.datatype = merged(shown, body.datatype, prototype);
      }
      return change((version) => send("PATCH", [`${kind}s`, record.id], { ...body, version }));
    },
  });
}

/**
 * A choice among the records of a kind, or free text if they are too many or cannot be listed.
 * @param {string} kind @param {string?} [present]
 * @returns {Promise<[string, string][] | undefined>}
 */
async function choicesOf(kind, present) {
  const list = await getAll([`${kind}s`], `${kind}s`, {}, undefined, 1).catch(() => null);
  if (!list || list.hasMore) return undefined;
  const ids = new Set([...list.items.map(({ id }) => id), ...present ? [present] : []]);
  return [["", "None"], ...[...ids].map((id) => /** @type {[string, string]} */ ([id, id]))];
}

/** @param {Device} [device] */
export const editDevice = async (device) => edit("device", [
  ...sitedFields(device),
  { name: "gateway", label: "Gateway", value: device?.gateway ?? "",
    choices: await choicesOf("gateway", device?.gateway), hint: "Its owner may see this device." },
  { name: "tags", label: "Tags", type: "code", value: tagLines(device?.tags).join("\n"),
    hint: "One on each line, as in building=north" },
  // A prototype of its own replaces its type's, so it is written only where that can be seen.
  ...device?.type || device?.datatype ? [{ name: "datatype", label: "Prototype", type: "code",
    value: device.prototype && JSON.stringify(device.prototype, null, 2),
    hint: device.datatype ? "Its own. Empty it to go back to its type's."
      : 'A change gives it its own, as in {"temp": {"type": "number", "unit": "°C"}}' }]
    : [{ name: "type", label: "Type", hint: "Optional. With one, Edit can change its units." }],
], device);

/** @param {import("../api.js").Gateway} [gateway] */
export const editGateway = async (gateway) => edit("gateway", [
  { name: "owner", label: "Owner", value: gateway?.owner ?? "",
    choices: await choicesOf("user", gateway?.owner), hint: "This user may see its devices." },
  ...sitedFields(gateway),
], gateway);

/** @param {import("../api.js").User} [user] */
export const editUser = (user) => edit("user", [
  { name: "name", label: "Name", value: user?.name },
  { name: "role", label: "Role", value: user?.role ?? "viewer", choices: [
    ["viewer", "Viewer: sees the gateways that they own"],
    ["admin", "Admin: sees and changes everything"]] },
  ...newPassword("password", "Password", !user,
    user ? "Leave it empty to keep it." : "At least 8 characters."),
], user);

/** @param {string} kind @param {Stored} record */
export function remove(kind, record) {
  const change = versioned(kind, record);
  return ask({
    title: `Remove ${visibleId(record.id)}?`,
    text: kind === "device"
      ? "Its history and its rules are deleted for good. Its next message may register it anew."
      : `The ${kind} is removed for good.`,
    action: "Remove",
    isDangerous: true,
    plan: kind !== "device" ? undefined : async () => {
      const { loss } = await send("DELETE", ["devices", record.id], undefined, { dry_run: true });
      return h("p", {}, `It would delete ${lossText(loss)}.`);
    },
    submit: () => change((version) =>
      send("DELETE", [`${kind}s`, record.id], undefined, { version, confirm: true })),
  });
}
