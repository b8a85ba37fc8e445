import { send, session } from "../api.js";
import { fill, h } from "../dom.js";
import { form } from "../parts/dialog.js";

/** @param {HTMLElement} root @param {() => void} done */
export function showLogin(root, done) {
  document.title = "Log in · ringstore";
  const logIn = async (/** @type {Record<string, string>} */ values) => {
    session.me = await send("POST", ["login"], values);
    done();
  };
  fill(root, h("section", { class: "card login" },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "ringstore"),
    form(logIn, [
      { name: "user", label: "User", required: true, complete: "username" },
      { name: "password", label: "Password", type: "password", required: true,
        complete: "current-password" },
    ], h("button", { class: "primary" }, "Log in")),
    h("p", { class: "muted" }, "No user yet? On the server, run",
      h("code", {}, "ringstore user add NAME --role admin"))));
  root.querySelector("input")?.focus();
}
