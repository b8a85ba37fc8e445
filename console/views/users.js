import { session } from "../api.js";
import { button, empty, fill, h, heading } from "../dom.js";
import { editUser, remove } from "../parts/editors.js";
import { listing } from "../parts/listing.js";

/** @param {HTMLElement} root @param {AbortSignal} page @param {URLSearchParams} query */
export function showUsers(root, page, query) {
  /** @param {Promise<boolean>} change @returns {Promise<unknown>} */
  const after = async (change) => await change && list.reload();
  /** @param {import("../api.js").User} user */
  const row = (user) => [user.id, user.name, user.role, user.tokens.length,
    h("div", { class: "actions" }, button("Edit", () => after(editUser(user))),
      button("Remove", () => after(remove("user", user)),
        { disabled: user.id === session.me?.user }))];
  const list = listing(page, {
    name: "users", row, query, nothing: empty("No users"),
    columns: [["User"], ["Name", "wide"], ["Role"], ["API tokens", "wide"], [""]],
  });
  fill(root, heading("Users", button("Add user", () => after(editUser()), { class: "primary" })),
    list.element);
}
