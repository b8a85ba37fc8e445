// What is firing, the rules, and what has fired.
import { isAdmin } from "../api.js";
import { button, empty, fill, h, heading, sentence } from "../dom.js";
import { alertList } from "../parts/alert-lists.js";
import { remove } from "../parts/editors.js";
import { listing } from "../parts/listing.js";
import { conditionOf, editRule, scopeOf } from "../parts/rules.js";

/** @typedef {import("../parts/rules.js").Rule} Rule */

/** @param {AbortSignal} page */
function rules(page) {
  const advice = h("p", { class: "hint", role: "status", hidden: true });
  /** @param {Rule} [rule] */
  async function edit(rule) {
    const warnings = await editRule(rule);
    if (!warnings) return;
    advice.hidden = !warnings.length;
    fill(advice, warnings.map((text) => sentence(text)).join(" "));
    list.reload();
  }
  /** @param {Rule} rule @returns {import("../dom.js").Child[]} */
  const row = (rule) => [
    h("div", {}, rule.id, rule.description && h("small", {}, rule.description)), scopeOf(rule),
    h("div", {}, conditionOf(rule), rule.delivery?.error
      && h("small", { class: "problem" }, `Its webhook fails: ${rule.delivery.error}`)),
    h("div", { class: "actions" }, button("Edit", () => edit(rule)),
      button("Remove", async () => await remove("alert", rule) && list.reload()))];
  const list = listing(page, {
    name: "alerts", row, columns: () => [["Rule"], ["Devices", "wide"], ["Fires when"], [""]],
    nothing: empty("No rules yet", "A rule tells you when a value passes a limit, a device falls "
      + "silent or a tracker leaves a place."),
  });
  return { advice, list: list.element, add: button("Add alert", edit, { class: "primary" }) };
}

/** @param {HTMLElement} root @param {AbortSignal} page */
export function showAlerts(root, page) {
  const own = isAdmin() ? rules(page) : null;
  fill(root, heading("Alerts", own?.add), own?.advice, alertList(page, "firing"), own?.list,
    alertList(page, "history"));
}
