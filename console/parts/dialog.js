// Forms, in a dialog that stays open until what it asks for is done.
import { button, fill, h, sentence } from "../dom.js";

/**
 * @typedef {{name: string, label: string, value?: string | number | null, hint?: string,
 *   type?: string, required?: boolean, choices?: [string, string][], complete?: string}} Field
 * @typedef {Record<string, string>} Values
 */

/** @param {Field} field */
export function control({ name, label, value, hint, type, required, choices, complete }) {
  const props = { name, required, autocomplete: complete ?? "off", autocapitalize: "off" };
  let input;
  if (choices) {
    input = h("select", props, ...choices.map(([key, text]) => h("option", { value: key }, text)));
  } else if (type === "code") {
    input = h("textarea", { ...props, rows: 5, spellcheck: "false" });
  } else {
    input = h("input", { ...props, type });
  }
  if (value != null) input.value = String(value);
  return h("label", {}, h("span", {}, label), input, hint && h("small", {}, hint));
}

/**
 * @param {(values: Values) => Promise<unknown>} submit
 * @param {Field[]} fields @param {...HTMLButtonElement} buttons the last one submits
 */
export function form(submit, fields, ...buttons) {
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", {}, ...fields.map(control), problem,
    h("div", { class: "actions" }, ...buttons));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await submit(/** @type {Values} */ (Object.fromEntries(new FormData(element))));
    } catch (error) {
      fill(problem, sentence(error));
    }
    element.ariaBusy = "false";
  };
  return element;
}

/**
 * @param {{title: string, text?: import("../dom.js").Child, fields?: Field[], action: string,
 *   isDangerous?: boolean, submit?: (values: Values) => Promise<unknown>}} request
 * @returns {Promise<boolean>} whether it was done
 */
export function ask({ title, text, fields = [], action, isDangerous, submit }) {
  const dialog = h("dialog", { "aria-label": title });
  const finish = async (/** @type {Values} */ values) => {
    await submit?.(values);
    dialog.close("done");
  };
  const buttons = [h("button", { class: isDangerous ? "danger" : "primary" }, action)];
  if (submit) buttons.unshift(button("Cancel", () => dialog.close()));
  fill(dialog, h("h2", {}, title), text && h("p", {}, text), form(finish, fields, ...buttons));
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}
