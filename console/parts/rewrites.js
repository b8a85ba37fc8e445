// Changing a device's history.
import { deviceAddress } from "../address.js";
import { find, send } from "../api.js";
import { h } from "../dom.js";
import { counted, iso, localTime, lossText, visibleId } from "../format.js";
import { ask } from "./dialog.js";
import { versioned } from "./editors.js";

/** @typedef {import("../api.js").Device} Device */
/** @typedef {import("./dialog.js").Values} Values */

/**
 * @param {{rewrite: {kept: number, loss: import("../format.js").Loss, warnings: string[]}}} trial
 */
const planOf = ({ rewrite: { kept, loss, warnings } }) => h("div", {},
  h("p", {}, `It would keep ${counted(kept, "point")}, and delete ${lossText(loss)}.`),
  ...warnings.map((text) => h("p", {}, text)));

const CONFIRMED = { confirm: true };

/** @param {Device} device */
export function resizeRing(device) {
  const path = ["devices", device.id];
  const change = versioned("device", device);
  /** @param {Values} shape */
  async function plan(shape) {
    if (Number(shape.m) === device.ring?.m && Number(shape.n) === device.ring.n) {
      throw new Error("the ring has this size already");
    }
    return planOf(await send("POST", [...path, "resize"], shape, { dry_run: true }));
  }
  return ask({
    title: `Resize the ring of ${visibleId(device.id)}`,
    text: "It keeps the newest points that fit, and deletes the rest.",
    fields: [
      { name: "m", label: "Points in a page", type: "number", required: true,
        value: device.datafifo?.m },
      { name: "n", label: "Pages", type: "number", required: true, value: device.datafifo?.n,
        hint: "With 0 the ring never wraps." }],
    action: "Resize", plan: device.ring ? plan : undefined,
    submit: (shape) => device.ring ? send("POST", [...path, "resize"], shape, CONFIRMED)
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
      { name: "field", label: "Only this field", keys: ["fields"],
        hint: "Leave it empty for whole points." }],
    action: "Delete", isDangerous: true,
    async plan(values) {
      const trial = await erase(values, { dry_run: true });
      const { deleted, loss } = trial.rewrite;
      if (deleted || Object.values(loss).some(Boolean)) return planOf(trial);
      throw new Error(`nothing matches: it has no ${values.field ? "value of this field" : "point"
      } in this time`);
    },
    submit: (values) => erase(values, CONFIRMED),
  });
}

/** @param {string} id @param {string} target */
async function planRename(id, target) {
  if (await find("device", target)) throw new Error("this id is taken; merge the two instead");
  const { rewrite } = await send("POST", ["devices", id, "rename"], { to: target },
    { dry_run: true });
  return h("p", {}, `It would move ${counted(rewrite.kept, "point")} to ${target}.`);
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
    ...words, isDangerous: verb === "merge",
    fields: [{ name: "id", label, required: true, keys: ["to", "into"] }],
    plan: async (values) => verb === "rename" ? planRename(id, values.id.trim())
      : planOf(await mergeInto(values, { dry_run: true })),
    submit(values) {
      target = values.id.trim();
      return verb === "rename" ? send("POST", ["devices", id, verb], { to: target })
        : mergeInto(values, CONFIRMED);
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
