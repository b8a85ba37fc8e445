// Adding, changing and removing records. Each edit names the version that it started from.
import { send } from "../api.js";
import { degrees } from "../format.js";
import { ask } from "./dialog.js";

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

/** @param {string} name @param {string} text */
function valueOf(name, text) {
  if (name === "location") {
    const [lat, lon, more] = text.split(/[\s,;]+/).filter(Boolean);
    if (!lon || more) throw new Error("write the location as in 48.14, 11.58");
    return { lat, lon };
  }
  try {
    return name === "datatype" ? JSON.parse(text) : text;
  } catch {
    throw new Error("the prototype is not valid JSON");
  }
}

/** @param {string} kind @param {Field[]} fields @param {Stored} [record] */
function edit(kind, fields, record) {
  return ask({
    title: record ? `Edit ${record.id}` : `Add a ${kind}`,
    fields: record ? fields : [{ name: "id", label: "Id", required: true }, ...fields],
    action: record ? "Save" : "Add",
    submit(values) {
      const body = Object.fromEntries(Object.entries(values)
        .filter(([name, text]) => text || (record && name !== "password"))
        .map(([name, text]) => [name, text ? valueOf(name, text) : null]));
      if (!record) return send("POST", [`${kind}s`], body);
      return send("PATCH", [`${kind}s`, record.id], { ...body, version: record.version });
    },
  });
}

/** @param {Device} [device] */
export const editDevice = (device) => edit("device", [
  ...sitedFields(device),
  { name: "gateway", label: "Gateway", value: device?.gateway,
    hint: "Its owner may see this device." },
  { name: "datatype", label: "Own prototype", type: "code",
    value: device?.datatype && JSON.stringify(device.datatype, null, 2),
    hint: 'In place of its type\'s, as in {"temp": {"type": "number", "unit": "°C"}}' },
], device);

/** @param {import("../api.js").Gateway} [gateway] */
export const editGateway = (gateway) => edit("gateway", [
  { name: "owner", label: "Owner", value: gateway?.owner,
    hint: "The id of the user who may see its devices." },
  ...sitedFields(gateway),
], gateway);

/** @param {import("../api.js").User} [user] */
export const editUser = (user) => edit("user", [
  { name: "name", label: "Name", value: user?.name },
  { name: "role", label: "Role", value: user?.role, choices: [
    ["viewer", "Viewer: sees the gateways that they own"],
    ["admin", "Admin: sees and changes everything"]] },
  { name: "password", label: "Password", type: "password", complete: "new-password",
    required: !user, hint: user ? "Leave it empty to keep it." : "At least 8 characters." },
], user);

/** @param {Device} device */
export const resizeRing = (device) => ask({
  title: `Resize the ring of ${device.id}`,
  text: "It keeps the newest points that fit, and deletes the rest.",
  fields: [
    { name: "m", label: "Points in a page", type: "number", required: true,
      value: device.datafifo?.m },
    { name: "n", label: "Pages", type: "number", required: true, value: device.datafifo?.n,
      hint: "With 0 the ring never wraps." }],
  action: "Resize",
  submit: (shape) => device.ring
    ? send("POST", ["devices", device.id, "resize"], shape)
    : send("PATCH", ["devices", device.id], { datafifo: shape, version: device.version }),
});

/** @param {string} kind @param {Stored} record */
export const remove = (kind, record) => ask({
  title: `Remove ${record.id}?`,
  text: kind === "device"
    ? "All its points and files are deleted for good. Its next message may register it anew."
    : `The ${kind} is removed for good.`,
  action: "Remove",
  isDangerous: true,
  submit: () =>
    send("DELETE", [`${kind}s`, record.id], undefined, { version: record.version, confirm: true }),
});
