// A device's charts and statistics, over a range that follows the present or has been zoomed to.
import { get } from "../api.js";
import { button, card, empty, fill, h, table } from "../dom.js";
import { counted, DAY, HOUR, MINUTE, moment, number, SECOND, span } from "../format.js";
import { loader } from "../tasks.js";
import { chart } from "./chart.js";
import { addPoint, loadRange, POINTS_MAX } from "./series.js";

/** @typedef {import("./series.js").Range} Range */

/** @type {[string, number][]} */
const PRESETS = [["15 min", 15 * MINUTE], ["1 h", HOUR], ["24 h", DAY], ["7 d", 7 * DAY],
  ["30 d", 30 * DAY], ["All", Infinity]];
const CHARTED_AT_FIRST = 6;
const SHORTEST = 20;
// It waits this many times as long as the last load took, so a busy server is asked less.
const IDLE_PARTS = 50;

export class History {
  /** @type {Range?} */
  #range = null;
  /** @type {Map<string, ReturnType<typeof chart>>} */
  #charts = new Map();
  /** @type {Map<string, boolean>} */
  #chosen = new Map();
  /** How far back it reaches from the present; 0 once zoomed. */
  #reach = Infinity;
  #loadedAt = 0;
  #loadTook = 0;
  #isStale = false;
  #isChanged = false;
  #body = h("div");
  #figures = h("div", { class: "charts" });
  #statistics = h("div");
  #caption = h("p", { class: "caption" });
  #presets = PRESETS.map(([label, reach]) => button(label, () => this.follow(reach)));
  from = 0;
  to = 0;

  /**
   * @param {AbortSignal} page @param {string} device
   * @param {{units: Map<string, string>, newest: () => number, onDraw: (range: Range) => void,
   *   isCharted: (name: string) => boolean}} owner
   */
  constructor(page, device, owner) {
    this.page = page;
    this.device = device;
    this.owner = owner;
    this.reload = loader(this.#body, page, (signal) => this.#load(signal));
    /** @param {string} sign @param {string} label @param {number} low @param {number} high */
    const mover = (sign, label, low, high) => button(sign, () => {
      const length = this.to - this.from;
      this.zoom(this.from + low * length, this.to + high * length);
    }, { "aria-label": label, title: label });
    this.element = card("History", h("div", {}, this.#caption, this.#body),
      h("div", { class: "segments", role: "group", "aria-label": "Range" }, ...this.#presets),
      h("div", { class: "segments" }, mover("‹", "Earlier", -0.5, -0.5),
        mover("−", "Zoom out", -0.5, 0.5), mover("+", "Zoom in", 0.25, -0.25),
        mover("›", "Later", 0.5, 0.5)));
    this.#figures.ondblclick = () => this.follow(Infinity);
  }

  /** @param {number} reach */
  follow(reach) {
    this.#reach = reach;
    this.#presets.forEach((preset, index) => {
      preset.ariaPressed = String(PRESETS[index][1] === reach);
    });
    return this.reload();
  }

  /** @param {number} from @param {number} to */
  zoom(from, to) {
    this.from = Math.max(0, Math.floor(from));
    this.to = Math.min(Math.max(Math.ceil(to), this.from + SHORTEST), Date.now() + 3650 * DAY);
    return this.follow(0);
  }

  /** @param {import("../api.js").Point} point */
  add(point) {
    const range = this.#range;
    const time = Date.parse(point.time);
    if (!this.#reach) return;
    const fits = range && !range.every && this.#body.ariaBusy !== "true"
      && Object.keys(point.fields).every((name) => {
        const times = range.fields.get(name)?.times ?? [];
        return times.length < POINTS_MAX && time > (times.at(-1) ?? this.from);
      });
    if (fits) addPoint(range, point);
    this.#isChanged ||= Boolean(fits);
    this.#isStale ||= !fits;
  }

  noteGap() {
    this.#isStale ||= this.#reach > 0;
  }

  /** Brings the picture up to date. A coarse one changes slowly, and costs the most to load. */
  async tick() {
    const range = this.#range;
    if (this.#body.ariaBusy === "true" || !this.#reach) return;
    const pause = Math.max(IDLE_PARTS * this.#loadTook,
      range?.every ? Math.min(Math.max(range.every, 10 * SECOND), 5 * MINUTE) : SECOND);
    const age = Date.now() - this.#loadedAt;
    if (this.#isStale && age > pause) {
      await this.reload();
    } else if (range && this.#isChanged) {
      this.#isStale ||= age > this.#reach / 50;
      this.#slide();
      this.#draw(range);
    }
  }

  #slide() {
    const newest = this.owner.newest();
    this.to = this.#reach === Infinity && newest ? newest : Math.max(Date.now(), newest);
    this.from = this.#reach === Infinity
      ? Math.min(this.from, this.to - SECOND) : this.to - this.#reach;
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    this.#isStale = false;
    this.#loadedAt = Date.now();
    if (this.#reach === Infinity) {
      const { points } = await get(["devices", this.device, "points"],
        { from: "0001-01-01", limit: 1 }, signal);
      this.from = points.length ? Date.parse(points[0].time) : Date.now() - HOUR;
    }
    if (this.#reach) this.#slide();
    this.#range = await loadRange(this.device, this.from, this.to, signal);
    this.#loadTook = Math.min(Date.now() - this.#loadedAt, SECOND);
    this.#draw(this.#range);
  }

  /** @param {Range} range */
  #draw(range) {
    this.#isChanged = false;
    const quantities = [...range.fields].filter(([name]) => this.owner.isCharted(name))
      .sort(([a], [b]) => a.localeCompare(b));
    const count = Math.max(0, ...[...range.fields.values()].map((quantity) => quantity.count));
    fill(this.#caption, `${moment(this.from)} to ${moment(this.to)} · ${counted(count, "point")}`,
      range.every > 0 && `, as the mean and range of each ${span(range.every)}`,
      range.partial && h("strong", { class: "problem" }, " · some may be missing"));
    this.owner.onDraw(range);
    if (!quantities.length) {
      fill(this.#body, empty("No numbers in this range", "Choose a longer one, or All."));
      return;
    }
    for (const [name] of quantities) {
      if (!this.#chosen.has(name)) this.#chosen.set(name, this.#chosen.size < CHARTED_AT_FIRST);
    }
    const figures = quantities.filter(([name]) => this.#chosen.get(name)).map(([name, series]) => {
      const figure = this.#charts.get(name) ?? chart(this.page, name,
        this.owner.units.get(name) ?? "", (from, to) => this.zoom(from, to));
      this.#charts.set(name, figure);
      figure.draw(series, this.from, this.to);
      return figure.element;
    });
    const shown = [...this.#figures.children];
    if (figures.length !== shown.length || figures.some((figure, at) => figure !== shown[at])) {
      fill(this.#figures, ...figures);
    }
    if (!this.#figures.isConnected) fill(this.#body, this.#figures, this.#statistics);
    this.#tabulate(range, quantities);
  }

  /** @param {Range} range @param {[string, import("./series.js").Quantity][]} quantities */
  #tabulate(range, quantities) {
    const boxes = () => [...this.#statistics.querySelectorAll("input")];
    const focused = boxes().findIndex((box) => box === document.activeElement);
    fill(this.#statistics, table(
      [["Field"], ["Least", "number"], ["Mean", "number"], ["Greatest", "number"],
        ["Points", "number wide"]],
      quantities.map(([name, { count, min, max, sum }]) => [
        h("label", { class: "choice", title: "Show its chart" }, h("input", {
          type: "checkbox", checked: this.#chosen.get(name), onchange: () => {
            this.#chosen.set(name, !this.#chosen.get(name));
            this.#draw(range);
          } }), name, h("span", { class: "muted" }, this.owner.units.get(name))),
        number(min), number(Number((sum / count).toPrecision(5))), number(max), number(count)])));
    boxes()[focused]?.focus({ preventScroll: true });
  }
}
