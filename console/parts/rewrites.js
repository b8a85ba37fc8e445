// Changing a device's history.
import { deviceAddress } from "../address.js";
import { send } from "../api.js";
import { h } from "../dom.js";
import { counted, iso, localTime, lossText, visibleId } from "../format.js";
import { ask } from "./dialog.js";
import { versioned } from "./editors.js";

/** @typedef {import("../api.js").Device} Device */
/** @typedef {import("./dialog.js").Values} Values */

/**
 * @param {{rewrite: {kept: number, loss: import("../format.js").Loss, needs_confirmation: boolean,
 *   warnings: string[]}}} trial
 */
const planOf = ({ rewrite: { kept, loss, needs_confirmation: needsConfirmation, warnings } }) => ({
  needsConfirmation,
  view: h("div", {},
    h("p", {}, `It would keep ${counted(kept, "point")}, and delete ${lossText(loss)}.`),
    ...warnings.map((text) => h("p", {}, text))) });

/** @param {Device} device */
export function resizeRing(device) {
  const path = ["devices", device.id];
  const change = versioned("device", device);
  /** @param {Values} shape */
  const plan = async (shape) =>
    planOf(await send("POST", [...path, "resize"], shape, { dry_run: true }));
  return ask({
    title: `Resize the ring of ${visibleId(device.id)}`,
    text: "It keeps the newest points that fit, and deletes the rest.",
    fields: [
      { name: "m", label: "Points in a page", type: "number", required: true,
        value: device.datafifo?.m },
      { name: "n", label: "Pages", type: "number", required: true, value: device.datafifo?.n,
        hint: "With 0 the ring never wraps." }],
    action: "Resize", plan: device.ring ? plan : undefined,
    submit: (shape, confirm) => device.ring ? send("POST", [...path, "resize"], shape, { confirm })
      : change((version) => send("PATCH", path, { datafifo: shape, version })),
  });
}

/** @param {Device} device @param {import("./range.js").TimeRange} range */
export function deleteStretch({ id }, range) {
  /** @param {Values} values @param {import("../api.js").Query} query */
  const erase = ({ from, to, field }, query) => send("POST", ["devices", id, "delete"],
    { from: iso(Date.parse(from)), to: iso(Date.parse(to)), ...field && { fields: [field] } },
    query);
  // Only a range that was chosen by hand is likely to be the one that is meant.
  const [from, to] = range.reach ? [] : [range.from, range.to].map(localTime);
  return ask({
    title: `Delete a stretch of ${visibleId(id)}`, text: "What is deleted does not come back.",
    fields: [{ name: "from", label: "From", type: "datetime-local", required: true, value: from },
      { name: "to", label: "Up to, but not including", type: "datetime-local", required: true,
        value: to },
      { name: "field", label: "Only this field", hint: "Leave it empty for whole points." }],
    action: "Delete", isDangerous: true,
    plan: async (values) => planOf(await erase(values, { dry_run: true })),
    submit: (values, confirm) => erase(values, { confirm }),
  });
}

/**
 * Goes on to the device that has the history afterwards.
 * @param {string} id @param {"rename" | "merge"} verb
 * @param {{title: string, text: string, label: string, action: string}} words
 */
async function move(id, verb, { label, ...words }) {
  let target = "";
  /** @param {Values} values @param {import("../api.js").Query} query */
  const mergeInto = (values, query) =>
    send("POST", ["devices", id, "merge"], { into: values.id.trim() }, query);
  const isDone = await ask({
    ...words, isDangerous: verb === "merge", fields: [{ name: "id", label, required: true }],
    plan: verb === "rename" ? undefined
      : async (values) => planOf(await mergeInto(values, { dry_run: true })),
    submit(values, confirm) {
      target = values.id.trim();
      return verb === "rename" ? send("POST", ["devices", id, verb], { to: target })
        : mergeInto(values, { confirm });
    },
  });
  if (isDone) location.hash = deviceAddress(target);
}

/** @param {Device} device */
export const rename = ({ id }) => move(id, "rename", {
  title: `Give ${visibleId(id)} a new id`, label: "New id", action: "Rename",
  text: "Its history moves along. If it goes on sending under the old id, that registers anew." });

/** @param {Device} device */
export const merge = ({ id }) => move(id, "merge", {
  title: `Merge ${visibleId(id)} into another device`, label: "The other's id", action: "Merge",
  text: "Its points are sorted in among the other's, and it is removed. That cannot be undone." });
