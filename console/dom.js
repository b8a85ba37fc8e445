// Building pages. Text only ever goes in as text nodes.
import { deviceAddress } from "./address.js";
import { DAY, visibleId } from "./format.js";

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | EventListener>} Props */

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => {
    if (child == null || child === false) return [];
    return child instanceof Node ? child : String(child);
  }));
}

/** @template {Element} T @param {T} element @param {Props} props @param {Child[]} children */
function build(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Props} [props] @param {...Child} children
 */
export const h = (tag, props = {}, ...children) =>
  build(document.createElement(tag), props, children);

/** @param {string} tag @param {Props} props @param {...Child} children */
export const svg = (tag, props, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);

/** @param {string} label @param {() => unknown} action @param {Props} [props] */
export const button = (label, action, props = {}) =>
  h("button", { type: "button", onclick: () => action(), ...props }, label);

/** @param {string} title @param {...Child} actions */
export function heading(title, ...actions) {
  document.title = `${title} · ringstore`;
  return h("div", { class: "heading" }, h("h1", {}, title),
    h("div", { class: "actions" }, ...actions));
}

/** @param {string} title @param {Child} body @param {...Child} actions */
export const card = (title, body, ...actions) => h("section", { class: "card" },
  h("div", { class: "heading" }, h("h2", {}, title), h("div", { class: "actions" }, ...actions)),
  body);

/** A number that wraps reads as two. @param {HTMLElement} value */
function sized(value) {
  value.classList.toggle("dense", /[\d.,]{10}/.test(value.textContent ?? ""));
  return value;
}

/** @param {string} label @param {Child} value @param {Child} [note] @param {string} [mood] */
export const tile = (label, value, note, mood = "") => h("div", { class: `tile ${mood}` },
  h("div", { class: "label", title: label }, label), sized(h("div", { class: "value" }, value)),
  h("div", { class: "note" }, note));

/**
 * Without an interval nothing turns a device off, so its "on" must not look like health.
 * @param {import("./api.js").Device} device
 */
export function standing({ status, datafifo }) {
  if (status !== "on") return "off";
  const isOld = Date.now() - Date.parse(datafifo?.time ?? "") > DAY;
  return isOld && !datafifo?.interval ? "silent" : "on";
}

/** @param {import("./api.js").Device} device */
export function pill(device) {
  const word = standing(device);
  return h("span", { class: `pill ${word}`, title: word === "silent" && "No point for over a day" },
    word);
}

/** @param {string} id @param {string?} [name] */
export const deviceLink = (id, name) => h("a", { href: deviceAddress(id) }, visibleId(name || id));

/** @typedef {[Child, string?, string?]} Column its title, its class, and how it is sorted */

// A keyboard can only scroll what takes the focus.
const SCROLLING = { class: "scroll", tabindex: 0 };

/** @param {Column[]} columns @param {Child[][]} rows */
export const table = (columns, rows) => h("div", SCROLLING, h("table", {},
  h("thead", {}, h("tr", {}, ...columns.map(([title, style, sorted]) =>
    h("th", { scope: "col", class: style, "aria-sort": sorted }, title)))),
  h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell, index) =>
    h("td", { class: columns[index][1] }, cell)))))));

/**
 * Fills a place that is refreshed by itself. The same again is left alone, which keeps a selection
 * of text, and otherwise the focus stays where it was.
 * @param {HTMLElement} place @param {...Child} children
 */
export function refill(place, ...children) {
  const fresh = h("div", {}, ...children);
  const old = [...place.childNodes];
  if (old.length === fresh.childNodes.length
    && old.every((node, index) => node.isEqualNode(fresh.childNodes[index]))) return;
  const controls = () => /** @type {HTMLElement[]} */ (
    [...place.querySelectorAll("a, button, input, select")]);
  const focused = controls().findIndex((control) => control === document.activeElement);
  fill(place, ...fresh.childNodes);
  controls()[focused]?.focus({ preventScroll: true });
}

/** @param {[string, string][]} choices each a value and its text @param {Props} props */
export const select = (choices, props, chosen = "") => h("select", props,
  ...choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

export const loading = () => h("div", { class: "state loading", role: "status" }, "Loading…");

/** @param {string} title @param {...Child} advice */
export const empty = (title, ...advice) =>
  h("div", { class: "state" }, h("strong", {}, title), h("p", {}, ...advice));

/**
 * A first word that may be an id keeps its case.
 * @param {unknown} error @param {string[]} [ids] beside the one in the address
 */
export function sentence(error, ids = []) {
  const text = error instanceof Error ? error.message : String(error);
  const [word] = text.match(/^[a-z]+(?=[ ,]|$)/) ?? [];
  const isId = !word || ["ringstore", ...location.hash.split(/[/?=&]/), ...ids].includes(word);
  return `${isId ? text.charAt(0) : text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** @param {unknown} error @param {() => unknown} retry */
export const failure = (error, retry) => h("div", { class: "state failure", role: "alert" },
  h("strong", {}, "This could not be loaded"), h("p", {}, sentence(error)),
  button("Try again", retry));

/** @param {string} name a colour of the style sheet, for what is drawn on a canvas */
export function colour(name) {
  const probe = document.body.appendChild(h("i"));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}
