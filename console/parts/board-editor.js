// Making and changing a board.
import { find, get, send } from "../api.js";
import { ask } from "./dialog.js";
import { versioned } from "./editors.js";
import { KINDS } from "./panels.js";
import { PRESETS } from "./range.js";

/**
 * @typedef {import("./panels.js").Panel} Panel
 * @typedef {{id: string, version: number, name?: string?, viewers?: string[]?, devices?: string[]?,
 *   tags?: string?, range?: string?, panels: Panel[]?}} Board
 */

/** @param {string} name @param {string} text */
function valueOf(name, text) {
  if (!text.trim()) return null;
  return name === "viewers" || name === "devices"
    ? text.split(/\r?\n/).map((line) => line.trim()).filter(Boolean) : text.trim();
}

/** @param {string} tags */
const checkTags = (tags) => get(["devices"], { tags: tags.trim(), limit: 1 });

/** @param {Board} [board] @returns {Promise<string>} its id, or "" if nothing was saved */
export async function editBoard(board) {
  const change = board && versioned("board", board);
  /** @type {import("./dialog.js").Field[]} */
  const fields = [
    { name: "name", label: "Name", required: true, value: board?.name },
    { name: "tags", label: "Devices with these tags", value: board?.tags,
      hint: "Optional, as in building=north,floor=2" },
    { name: "devices", label: "Only these devices", type: "code", value: board?.devices?.join("\n"),
      hint: "Optional: an id on each line" },
    { name: "range", label: "It opens with the last", value: board?.range ?? "24h",
      choices: PRESETS.slice(0, -1).map(([name, label]) => [name, label]) },
    { name: "viewers", label: "Viewers", type: "code", value: board?.viewers?.join("\n"),
      hint: "A user on each line. Each sees only their own devices on it." }];
  let id = "";
  await ask({
    title: board ? `Edit ${board.name}` : "Add a board", action: board ? "Save" : "Add", fields,
    async submit(values) {
      await checkTags(values.tags);
      for (const user of [valueOf("viewers", values.viewers) ?? []].flat()) {
        if (!await find("user", user)) throw new Error(`there is no user ${user}`);
      }
      const body = Object.fromEntries(fields
        .filter(({ name, value }) => !board || values[name].replaceAll("\r", "") !== (value ?? ""))
        .map(({ name }) => [name, valueOf(name, values[name])]));
      ({ id } = await (change
        ? change((version) => send("PATCH", ["boards", board.id], { ...body, version }))
        : send("POST", ["boards"], { ...body, id: values.name.trim().replace(/[+#]/g, "_") })));
    },
  });
  return id;
}

/**
 * Panels are known by their place, so after someone else's change this is refused for good.
 * @param {Board} board @param {Panel[]} panels
 */
const savePanels = ({ id, version }, panels) => send("PATCH", ["boards", id], { panels, version });

/** @param {...string} kinds @returns {(values: import("./dialog.js").Values) => boolean} */
const isOneOf = (...kinds) => ({ kind }) => kinds.includes(kind);

/** @param {Board} board @param {number} [index] of the panel, unless it is a new one */
export function editPanel(board, index) {
  const panels = board.panels ?? [];
  const at = index ?? panels.length;
  /** @type {Panel | undefined} */
  const panel = panels[at];
  const others = panels.filter((other) => other !== panel);
  /** @type {import("./dialog.js").Field[]} */
  const fields = [
    { name: "kind", label: "It shows", value: panel?.kind,
      choices: Object.entries(KINDS).map(([kind, { label }]) => [kind, label]) },
    { name: "title", label: "Title", value: panel?.title, hint: "Optional" },
    { name: "field", label: "Field", value: panel?.field,
      when: isOneOf("tiles", "chart", "bars", "timeline") },
    { name: "unit", label: "Unit", value: panel?.unit, when: isOneOf("tiles", "chart", "bars") },
    { name: "tags", label: "Only devices with these tags", value: panel?.tags,
      hint: "Optional, as in floor=2" },
    { name: "group_by", label: "A line for each value of the tag", value: panel?.group_by,
      when: isOneOf("chart"), hint: "Optional" }];
  return ask({
    title: panel ? "Edit the panel" : "Add a panel", action: panel ? "Save" : "Add",
    fields: [...fields, { name: "place", label: "Place on the board", value: at,
      choices: [...Array(others.length + 1).keys()].map((n) => [String(n), String(n + 1)]) }],
    async submit(values) {
      if (isOneOf("chart", "bars", "timeline")(values) && !values.field.trim()) {
        throw new Error("name the field that it shows");
      }
      await checkTags(values.tags);
      const made = /** @type {Panel} */ (Object.fromEntries(fields
        .filter(({ name, when }) => values[name].trim() && (!when || when(values)))
        .map(({ name }) => [name, values[name].trim()])));
      const place = Number(values.place);
      await savePanels(board, [...others.slice(0, place), made, ...others.slice(place)]);
    },
  });
}

/** @param {Board} board @param {number} index */
export const removePanel = (board, index) => ask({
  title: "Remove this panel?", action: "Remove", isDangerous: true,
  submit: () => savePanels(board, (board.panels ?? []).filter((_, at) => at !== index)),
});
