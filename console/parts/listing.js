// A searchable list of records, a page at a time.
import { get } from "../api.js";
import { button, empty, fill, h, table } from "../dom.js";
import { loader } from "../tasks.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE = 200;

/**
 * @template T
 * @param {AbortSignal} page
 * @param {{name: string, columns: [string, string?][], nothing: Node, query?: URLSearchParams,
 *   row: (record: T) => import("../dom.js").Child[], filters?: HTMLSelectElement[]}} kind
 */
export function listing(page, { name, columns, row, nothing, filters = [], query }) {
  const search = h("input", {
    type: "search", name: "search", placeholder: `Search ${name}`, "aria-label": "Search" });
  const inputs = [search, ...filters];
  const results = h("div");
  /** @type {string[]} */
  let cursors = [];
  const turn = (/** @type {string[]} */ to) => {
    cursors = to;
    reload();
  };
  const back = button("Previous", () => turn(cursors.slice(0, -1)));
  const forth = h("button", { type: "button" }, "Next");
  const number = h("span", { class: "muted" });
  const pager = h("div", { class: "pager", hidden: true }, back, number, forth);

  const reload = loader(results, page, async (signal) => {
    const chosen = new URLSearchParams(query);
    for (const input of inputs) {
      if (input.value.trim()) chosen.set(input.name, input.value.trim());
      else chosen.delete(input.name);
    }
    history.replaceState(null, "", `#/${name}${chosen.size ? "?" : ""}${chosen}`);
    const reply = await get([name],
      { ...Object.fromEntries(chosen), limit: PAGE_SIZE, cursor: cursors.at(-1) }, signal);
    if (reply[name].length) fill(results, table(columns, reply[name].map(row)));
    else fill(results, chosen.size ? empty("Nothing matches", "Try another search.") : nothing);
    pager.hidden = !reply.next && !cursors.length;
    back.disabled = !cursors.length;
    forth.disabled = !reply.next;
    forth.onclick = () => turn([...cursors, reply.next]);
    fill(number, `Page ${cursors.length + 1}`);
  });

  let timer = 0;
  for (const input of inputs) {
    input.value = query?.get(input.name) ?? "";
    input.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => page.aborted || turn([]), TYPING_PAUSE);
    };
  }
  reload();
  const element = h("section", { class: "card" },
    h("div", { class: "filters" }, ...inputs), results, pager);
  return { element, reload };
}
