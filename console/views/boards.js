// Saved pages of panels over some devices, with one range of time.
import { find, get, isAdmin } from "../api.js";
import { button, card, empty, fill, h, heading } from "../dom.js";
import { SECOND } from "../format.js";
import { editBoard, editPanel, removePanel } from "../parts/board-editor.js";
import { allOf, loadChoice } from "../parts/choice.js";
import { remove } from "../parts/editors.js";
import { listing } from "../parts/listing.js";
import { KINDS } from "../parts/panels.js";
import { TimeRange } from "../parts/range.js";
import { loader, repeatGently } from "../tasks.js";

/**
 * @typedef {import("../parts/board-editor.js").Board} Board
 * @typedef {import("../parts/choice.js").Choice} Choice
 */

/** @type {Board} For a viewer who has none. */
const READINGS = { id: "", version: 0, name: "Your devices",
  panels: [{ kind: "tiles" }, { kind: "firing" }] };

/** @param {string} id */
const addressOf = (id) => `#/boards/${encodeURIComponent(id)}`;

/**
 * @param {HTMLElement} root @param {AbortSignal} page @param {Board} board
 * @param {() => unknown} reopen
 */
function draw(root, page, board, reopen) {
  const range = new TimeRange(board.range ?? "24h");
  const caption = h("p", { class: "facts" });
  /** @type {Map<string, Promise<Choice>>} Panels with the same tags ask once. */
  const choices = new Map();
  /** @param {string} text @param {() => Promise<unknown>} change @param {string} [label] */
  const action = (text, change, label) =>
    isAdmin() && button(text, () => change().then(reopen), { "aria-label": label });
  const panels = (board.panels ?? []).map((panel, index) => {
    const { label, make, isOfNow } = KINDS[panel.kind.toLowerCase()];
    const [body, title] = [h("div"), panel.title ?? label];
    const show = make(panel, { body, page, range });
    const load = loader(body, page, async (signal) => {
      const tags = allOf(board.tags, panel.tags);
      if (tags != null && !choices.has(tags)) {
        choices.set(tags, loadChoice(tags, board.devices, page));
      }
      const choice = tags == null ? null : await choices.get(tags);
      signal.throwIfAborted();
      if (choice?.devices.length) await show(choice, signal);
      else fill(body, empty("No devices", "None that you may see is chosen here."));
    });
    return { load, element: card(isOfNow ? `${title}, now` : title, body,
      action("Edit", () => editPanel(board, index), `Edit ${title}`),
      action("×", () => removePanel(board, index), `Remove ${title}`)) };
  });
  async function reload() {
    await range.settle(page);
    fill(caption, range.text);
    choices.clear();
    await Promise.all(panels.map(({ load }) => load()));
  }
  range.listeners.push(reload);
  fill(root, h("div", {}, heading(board.name ?? board.id, button("Print", () => print()),
    action("Add panel", () => editPanel(board)), action("Edit", () => editBoard(board)),
    isAdmin() && button("Remove", async () => {
      if (await remove("board", board)) location.hash = "#/boards";
    })), caption), range.element,
  panels.length ? h("div", { class: "board" }, ...panels.map(({ element }) => element))
    : empty("No panels yet", isAdmin() && "Choose Add panel."));
  reload();
  repeatGently(10 * SECOND, page, reload);
}

/**
 * @param {HTMLElement} root @param {AbortSignal} page
 * @param {(signal: AbortSignal) => Promise<Board?>} load
 */
function open(root, page, load) {
  const reopen = loader(root, page, async (signal) => {
    const board = await load(signal);
    signal.throwIfAborted();
    if (board) draw(root, signal, board, reopen);
    else fill(root, heading("Board"), empty("No such board", "It is gone, or not yours to see."));
  });
  reopen();
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {string} id */
export const showBoard = (root, page, id) => open(root, page, () => find("board", id));

/** @param {HTMLElement} root @param {AbortSignal} page */
export const showFirstBoard = (root, page) => open(root, page,
  async (signal) => (await get(["boards"], { limit: 1 }, signal)).boards[0] ?? READINGS);

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showBoards(root, page) {
  /** @param {Board} board */
  const row = ({ id, name, panels, viewers }) => [h("a", { href: addressOf(id) }, name ?? id),
    panels?.length ?? 0, ...isAdmin() ? [viewers?.join(", ")] : []];
  const list = listing(page, {
    name: "boards", row,
    columns: () => isAdmin() ? [["Board"], ["Panels"], ["Viewers"]] : [["Board"], ["Panels"]],
    nothing: empty("No boards yet", "A board is a saved page of values, charts, a map and alerts."),
  });
  fill(root, heading("Boards", isAdmin() && button("Add board", async () => {
    const id = await editBoard();
    if (id) location.hash = addressOf(id);
  }, { class: "primary" })), list.element);
}
