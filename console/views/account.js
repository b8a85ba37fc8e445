// The user's own password, and anyone's API tokens.
import { endSession, get, send, session } from "../api.js";
import { button, card, empty, fill, h, heading, table } from "../dom.js";
import { moment } from "../format.js";
import { ask, checkRepeated, newPassword } from "../parts/dialog.js";
import { loader } from "../tasks.js";

async function changePassword() {
  const isChanged = await ask({
    title: "Change your password", action: "Change", text: "You then log in again.",
    fields: [
      { name: "old", label: "Present password", type: "password", required: true,
        complete: "current-password" },
      ...newPassword("new", "New password", true, "At least 8 characters.")],
    async submit({ again, ...values }) {
      checkRepeated(values.new, again);
      await send("POST", ["password"], values);
    },
  });
  if (isChanged) endSession("Your password is changed. Log in with the new one.");
}

/** @param {AbortSignal} page @param {string} id of their user */
function tokensOf(page, id) {
  const path = ["users", id];
  const tokens = h("div");

  /** @param {string} name */
  const revoke = async (name) => await ask({
    title: `Revoke ${name}?`, text: "Programs that use it are refused from now on.",
    action: "Revoke", isDangerous: true, submit: () => send("DELETE", [...path, "tokens", name]),
  }) && reload();

  const reload = loader(tokens, page, async (signal) => {
    /** @type {import("../api.js").User} */
    const user = await get(path, {}, signal);
    fill(tokens, user.tokens.length
      ? table([["Name"], ["Made"], [""]], user.tokens.map(({ name, created }) => [name,
        moment(created), h("div", { class: "actions" }, button("Revoke", () => revoke(name)))]))
      : empty("No tokens", "A token lets a program use the API with this user's rights."));
  });

  async function makeToken() {
    let token = "";
    const isMade = await ask({
      title: "New API token", action: "Make",
      fields: [{ name: "name", label: "What it is for", required: true }],
      submit: async (values) => ({ token } = await send("POST", [...path, "tokens"], values)),
    });
    if (!isMade) return;
    reload();
    const secret = h("code", { class: "secret" }, token);
    // The clipboard's own interface is only for HTTPS and localhost.
    const copier = button("Copy", () => {
      getSelection()?.selectAllChildren(secret);
      fill(copier, document.execCommand("copy") ? "Copied" : "Press Ctrl+C");
    });
    ask({ title: "Copy it now", action: "Done", text: h("span", {},
      "It is not shown again.", secret, copier) });
  }

  reload();
  return card("API tokens", tokens, button("New token", makeToken));
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {string} user */
export const showTokens = (root, page, user) => fill(root, heading(user), tokensOf(page, user));

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showAccount(root, page) {
  fill(root, heading("Account", button("Change password", changePassword)),
    h("p", { class: "facts" }, h("span", {}, `User: ${session.me?.user}`),
      h("span", {}, `Role: ${session.me?.role}`),
      h("span", {}, `ringstore ${session.me?.version}`)),
    tokensOf(page, session.me?.user ?? ""));
}
