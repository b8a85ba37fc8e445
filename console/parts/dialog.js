// Forms, in a dialog that stays open until what it asks for is done.
import { button, fill, h, select, sentence } from "../dom.js";
import { afterTyping } from "../tasks.js";

/**
 * @typedef {{name: string, label: string, value?: string | number | null, hint?: string,
 *   type?: string, required?: boolean, choices?: [string, string][], complete?: string,
 *   when?: (values: Values) => boolean, keys?: string[]}} Field `keys` are the API's names for it
 * @typedef {Record<string, string>} Values
 */

/** @param {Field} field */
export function control({ name, label, value, hint, type, required, choices, complete }) {
  const props = { name, required, autocomplete: complete ?? "off", autocapitalize: "off" };
  let input;
  if (choices) input = select(choices, props);
  else if (type === "code") input = h("textarea", { ...props, rows: 5, spellcheck: "false" });
  else input = h("input", { ...props, type, step: type === "datetime-local" && 1 });
  if (value != null) input.value = String(value);
  return h("label", {}, h("span", {}, label), input, hint && h("small", {}, hint));
}

/** @param {HTMLFormElement} element */
const valuesOf = (element) => /** @type {Values} */ (Object.fromEntries(new FormData(element)));

/** In the form's words. @param {unknown} error @param {Field[]} fields @param {Values} values */
function explain(error, fields, values) {
  const typed = fields.filter(({ choices }) => !choices).map(({ name }) => values[name]);
  return sentence(error, typed).replace(/"([\w.]+)"/g, (quoted, key) => {
    const field = fields.find(({ name, keys }) => (keys ?? [name]).includes(key));
    return field && !typed.includes(key) ? `"${field.label}"` : quoted;
  });
}

/**
 * @param {(values: Values, submitter: HTMLElement?) => Promise<unknown>} submit
 * @param {Field[]} fields @param {...HTMLButtonElement} buttons
 */
export function form(submit, fields, ...buttons) {
  const problem = h("p", { class: "problem", role: "alert" });
  const controls = fields.map(control);
  const element = h("form", {}, ...controls, problem, h("div", { class: "actions" }, ...buttons));
  /** @param {boolean} isBusy */
  const setBusy = (isBusy) => {
    element.ariaBusy = String(isBusy);
    for (const each of buttons) each.ariaDisabled = String(isBusy);
  };
  const showWhatApplies = () => fields.forEach(({ when }, index) => {
    controls[index].hidden = Boolean(when && !when(valuesOf(element)));
  });
  element.oninput = element.onchange = showWhatApplies;
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    setBusy(true);
    fill(problem);
    try {
      await submit(valuesOf(element), event.submitter);
    } catch (error) {
      fill(problem, explain(error, fields, valuesOf(element)));
    }
    setBusy(false);
  };
  showWhatApplies();
  return element;
}

/**
 * What was sent cannot be called back, so the dialog cannot be left while it is under way.
 * With a `plan`, the action first only shows that for the form's values.
 * @param {{title: string, text?: import("../dom.js").Child, fields?: Field[], action: string,
 *   isDangerous?: boolean, submit?: (values: Values) => Promise<unknown>,
 *   preview?: (values: Values) => Promise<Node>, plan?: (values: Values) => Promise<Node>}} request
 * @returns {Promise<boolean>} whether it was done
 */
export function ask({ title, text, fields = [], action, isDangerous, submit, preview, plan }) {
  const dialog = h("dialog", { "aria-label": title });
  const outlook = h("div", { class: "outlook", role: "status", tabindex: 0 });
  const previewer = h("button", {}, "Preview");
  const isBusy = () => questions.ariaBusy === "true";
  const closing = new AbortController();
  let confirmable = "";
  let wasShown = false;
  const questions = form(async (values, submitter) => {
    const asked = JSON.stringify(values);
    const show = submitter === previewer ? plan ?? preview : confirmable !== asked && plan;
    fill(outlook);
    confirmable = "";
    if (!show) {
      await submit?.(values);
      dialog.close("done");
      return;
    }
    const view = await show(values);
    wasShown = true;
    if (asked !== JSON.stringify(valuesOf(questions))) return;
    confirmable = asked;
    fill(outlook, view, plan && h("p", {}, h("strong", {}, `Choose ${action} to confirm this.`)));
    questions.lastElementChild?.scrollIntoView({ block: "nearest" });
  }, fields, h("button", { class: isDangerous ? "danger" : "primary" }, action),
  ...preview || plan && fields.length > 0 ? [previewer] : [],
  ...submit ? [button("Cancel", () => isBusy() || dialog.close())] : []);
  // What is shown must be about what the form says now. A plan that came unasked confirms nothing.
  const update = afterTyping(closing.signal, async () => {
    const values = valuesOf(questions);
    const view = await (plan ?? preview)?.(values).catch(() => null);
    const isCurrent = JSON.stringify(values) === JSON.stringify(valuesOf(questions));
    if (view && isCurrent && !outlook.firstChild && !isBusy()) fill(outlook, view);
  });
  // A key that is held down would confirm a plan unread.
  questions.onkeydown = ({ key, repeat }) => !(repeat && key === "Enter");
  questions.addEventListener("input", () => {
    confirmable = "";
    fill(outlook);
    if (wasShown) update();
  });
  questions.lastElementChild?.before(outlook);
  fill(dialog, h("h2", {}, title), text && h("p", {}, text), questions);
  document.body.appendChild(dialog).showModal();
  dialog.addEventListener("cancel", (event) => isBusy() && event.preventDefault());
  return new Promise((resolve) => {
    dialog.onclose = () => {
      // A browser gives in to the second Escape.
      if (isBusy() && dialog.returnValue !== "done" && dialog.isConnected) {
        dialog.showModal();
        return;
      }
      closing.abort();
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

/** @param {string} name @param {string} label @param {boolean} required @param {string} hint */
export const newPassword = (name, label, required, hint) => [
  { name, label, required, hint, type: "password", complete: "new-password" },
  { name: "again", label: `${label}, again`, required, type: "password", complete: "new-password" },
];

/** @param {string} password @param {string} again */
export function checkRepeated(password, again) {
  if (password && !password.trim()) throw new Error("a password needs more than spaces");
  if (password !== again) throw new Error("the two passwords differ");
}
