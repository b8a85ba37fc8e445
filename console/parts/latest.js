// Each field's newest value.
import { empty, fill, h, tile } from "../dom.js";
import { ago, bytes, reading } from "../format.js";
import { fileFields } from "./pictures.js";

const SHOWN_MAX = 48;

export class Latest {
  /** @type {Map<string, {time: string, value: unknown}>} */
  values = new Map();
  /** The greatest time in ms, or 0. */
  newest = 0;
  element = h("div", { class: "tiles" });
  #drawn = "";

  /** @param {Map<string, string>} units */
  constructor(units) {
    this.units = units;
  }

  /** @param {string} name @param {string} time @param {unknown} value */
  note(name, time, value) {
    if (time >= (this.values.get(name)?.time ?? "")) this.values.set(name, { time, value });
    this.newest = Math.max(this.newest, Date.parse(time));
  }

  /** @param {string} name */
  isPartOfFile = (name) => this.values.has(name.replace(/\.(id|size|media_type)$/, ".sha256"))
    && /\.(id|size|media_type|sha256)$/.test(name);

  draw() {
    const files = new Set(fileFields(this.values.keys()).map((field) => `${field}.size`));
    const shown = [...this.values].filter(([name]) => files.has(name) || !this.isPartOfFile(name))
      .slice(0, SHOWN_MAX).map(([name, { time, value }]) => files.has(name)
        ? [name.slice(0, -".size".length), bytes(Number(value)), ago(time)]
        : [name, reading(value), ago(time), this.units.get(name) ?? ""]);
    if (this.#drawn === JSON.stringify(shown)) return;
    this.#drawn = JSON.stringify(shown);
    fill(this.element, ...shown.map(([name, value, age, unit]) => tile(name,
      h("span", { title: value }, value, unit && h("small", {}, ` ${unit}`)), age)),
    !shown.length && empty("No points yet",
      "Values appear here as they arrive. If they should have, look at the rejects below."));
  }
}
