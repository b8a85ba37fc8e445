// A device's history: a chart or timeline for each chosen field, and a table of them all.
import { currentAddress, remember } from "../address.js";
import { button, card, empty, fill, h, refill, select, table } from "../dom.js";
import { computed, counted, moment, number, numberIn, SECOND } from "../format.js";
import { loader } from "../tasks.js";
import { chart } from "./chart.js";
import { lineOf, loadBars } from "./lines.js";
import { loadNumbers, stepName } from "./series.js";
import { loadStretches, timeline } from "./timeline.js";

/**
 * @typedef {import("./series.js").Numbers} Numbers
 * @typedef {{element: HTMLElement,
 *   load: (numbers: Numbers, signal: AbortSignal) => Promise<void>}} Figure
 * @typedef {{device: () => import("../api.js").Device, range: import("./range.js").TimeRange,
 *   declared: () => import("../format.js").Declared, latest: import("./latest.js").Latest,
 *   isStale: () => boolean, onLoad: (numbers: Numbers, hasNewPoints: boolean) => void}} Owner
 */

const SHOWN_AT_FIRST = 6;
const LISTED_AT_FIRST = 48;
// It rests this many times as long as the last load took, so a busy server is asked less.
const IDLE_PARTS = 20;
const QUIET_PAUSE = 5 * SECOND;
const LONGEST_PAUSE = 30 * SECOND;
/** @type {[string, string][]} */
const FORMS = [["line", "Values"], ["bars", "Rise"], ["states", "States"]];

export class History {
  /** @type {Map<string, Figure>} By form and name. */
  #made = new Map();
  #listsAll = false;
  #loadedAt = 0;
  #loadTook = 0;
  #hasNewPoints = true;
  #isWhole = false;
  #body = h("div");
  #figures = h("div", { class: "charts" });
  #statistics = h("div");
  #caption = h("p", { class: "caption" });

  /** @param {AbortSignal} page @param {Owner} owner */
  constructor(page, owner) {
    this.page = page;
    this.owner = owner;
    this.reload = loader(this.#body, page, (signal) => this.#load(signal));
    this.element = card("History", h("div", {}, this.#caption, this.#body));
    this.#figures.ondblclick = owner.range.showAll;
    owner.range.listeners.push(this.reload);
  }

  /** @param {number} [time] of a new point; without it, some may have been missed */
  note(time) {
    const { reach, from, to } = this.owner.range;
    this.#hasNewPoints ||= !time || reach > 0 || (from <= time && time < to);
  }

  /** A range that follows the present moves on even without points. */
  async tick() {
    const { reach } = this.owner.range;
    const mayChange = this.#hasNewPoints || reach > 0 || !this.#isWhole || this.owner.isStale();
    const least = this.#hasNewPoints ? SECOND
      : Math.max(QUIET_PAUSE, this.#isWhole ? reach / 500 : 0);
    const pause = Math.min(Math.max(least, IDLE_PARTS * this.#loadTook), LONGEST_PAUSE);
    if (this.#body.ariaBusy !== "true" && mayChange && Date.now() - this.#loadedAt > pause) {
      await this.reload();
    }
  }

  /** @param {Numbers} numbers */
  #names(numbers) {
    const { latest } = this.owner;
    const states = [...latest.values].filter(([, { value }]) => typeof value !== "object");
    return [...new Set([...numbers.fields.keys(), ...states.map(([name]) => name)])]
      .filter((name) => name !== "lat" && name !== "lon" && !latest.isPartOfFile(name))
      .sort((a, b) => a.localeCompare(b));
  }

  /** @param {string} name @param {Numbers} numbers */
  #isNumeric = (name, numbers) =>
    numbers.fields.has(name) || numberIn(this.owner.latest.values.get(name)?.value) != null;

  /** @param {string} name @param {Numbers} numbers */
  #usualForm(name, numbers) {
    const kind = this.owner.declared().get(name)?.kind;
    if (kind === "state" || !this.#isNumeric(name, numbers)) return "states";
    return kind === "counter" || kind === "daily_counter" ? "bars" : "line";
  }

  /** The form of each field that is shown. @param {Numbers} numbers */
  #chosen(numbers) {
    const listed = currentAddress().query.getAll("show");
    if (listed.length) {
      return new Map(listed.map((entry) => entry.split(/:(.*)/s))
        .filter(([form]) => FORMS.some(([known]) => known === form))
        .map(([form, name]) => [name, form]));
    }
    const names = this.#names(numbers);
    const isPlainText = (/** @type {string} */ name) => !this.owner.declared().get(name)?.kind
      && typeof this.owner.latest.values.get(name)?.value === "string";
    return new Map([...names.filter((name) => !isPlainText(name)), ...names.filter(isPlainText)]
      .slice(0, SHOWN_AT_FIRST).map((name) => [name, this.#usualForm(name, numbers)]));
  }

  /** @param {string} name @param {string} form @returns {Figure} */
  #figure(name, form) {
    const { device, range: { zoom } } = this.owner;
    const unit = () => this.owner.declared().get(name)?.unit ?? "";
    if (form === "states") {
      const strip = timeline(name, zoom);
      return { element: strip.element, load: async (numbers, signal) => {
        const [stretches] =
          await loadStretches([device()], { from: numbers.from, to: numbers.to }, name, signal);
        strip.draw(stretches, numbers, this.owner.range.reach === Infinity);
      } };
    }
    const bars = form === "bars";
    const { element, draw } = chart(this.page, name, "", { zoom, bars, band: !bars });
    return { element, async load(numbers, signal) {
      const picture = bars ? await loadBars(device().id, numbers, name, unit(), signal)
        : { ...lineOf(numbers, name, unit(), device().datafifo?.interval ?? 0), note: unit() };
      element.querySelector("figcaption span")?.replaceChildren(picture.note);
      draw(picture, numbers.from, numbers.to);
    } };
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const { range, device } = this.owner;
    const hasNewPoints = this.#hasNewPoints || !this.#isWhole;
    this.#hasNewPoints = this.#isWhole = false;
    this.#loadedAt = Date.now();
    await range.settle(signal);
    const numbers = await loadNumbers(device().id, range, signal);
    this.owner.onLoad(numbers, hasNewPoints);
    const chosen = this.#chosen(numbers);
    const figures = [];
    for (const [name, form] of chosen) {
      const figure = this.#made.get(`${form}:${name}`) ?? this.#figure(name, form);
      this.#made.set(`${form}:${name}`, figure);
      await figure.load(numbers, signal);
      figures.push(figure.element);
    }
    signal.throwIfAborted();
    this.#loadTook = Date.now() - this.#loadedAt;
    this.#isWhole = !numbers.partial;
    this.#describe(numbers);
    const shown = [...this.#figures.children];
    if (figures.length !== shown.length || figures.some((figure, at) => figure !== shown[at])) {
      fill(this.#figures, ...figures);
    }
    if (!this.#figures.isConnected) fill(this.#body, this.#figures, this.#statistics);
    this.#tabulate(numbers, chosen);
  }

  /** @param {Numbers} numbers */
  #describe(numbers) {
    const { from, to, every, points, fields, partial, notes } = numbers;
    const values = [...fields.values()].reduce((sum, { count }) => sum + count, 0);
    fill(this.#caption, `${moment(from)} to ${moment(to)}`,
      this.owner.range.reach ? "" : " (fixed)", " · ",
      every ? `${counted(values, "number")}, as the mean and range of each ${stepName(numbers)}`
        : counted(points, "point"),
      partial && h("strong", { class: "problem" }, " · some may be missing"),
      ...[...new Set(notes)].map((note) => ` · ${note}`));
  }

  /** @param {Numbers} numbers @param {Map<string, string>} chosen */
  #tabulate(numbers, chosen) {
    const names = this.#names(numbers);
    const listed = this.#listsAll ? names : names.slice(0, LISTED_AT_FIRST);
    /** @param {string} name @param {string?} form */
    const choose = (name, form) => {
      const next = this.#chosen(numbers);
      if (form) next.set(name, form);
      else next.delete(name);
      remember({ show: next.size ? [...next].map(([key, how]) => `${how}:${key}`) : "none" });
      this.reload();
    };
    const rows = listed.map((name) => {
      const { count = 0, min = 0, max = 0, sum = 0 } = numbers.fields.get(name) ?? {};
      const usual = this.#usualForm(name, numbers);
      const box = h("input", { type: "checkbox", checked: chosen.has(name),
        onchange: () => choose(name, box.checked ? usual : null) });
      const forms = select(FORMS, { "aria-label": `Show ${name} as`,
        onchange: () => choose(name, forms.value) }, chosen.get(name) ?? usual);
      return [h("label", { class: "choice", title: "Show its history", "data-field": name }, box,
        name, h("span", { class: "muted" }, this.owner.declared().get(name)?.unit)),
      this.#isNumeric(name, numbers) && forms,
      ...count ? [number(min), computed(sum / count, max - min), number(max), number(count)]
        : ["", "", "", ""]];
    });
    // Drawing the table again would close its open menu.
    if (this.#statistics.querySelector("select:focus")) {
      for (const row of this.#statistics.querySelectorAll("tbody tr")) {
        const name = /** @type {HTMLElement?} */ (row.querySelector("label"))?.dataset.field;
        const figures = rows[listed.indexOf(name ?? "")]?.slice(2) ?? [];
        row.querySelectorAll(".number").forEach((cell, at) => fill(cell, figures[at]));
      }
      return;
    }
    refill(this.#statistics, names.length
      ? table([["Field"], ["Shown as"], ["Least", "number"], ["Mean", "number"],
        ["Greatest", "number"], ["Values", "number wide"]], rows)
      : empty("Nothing to chart", "Numbers, texts and on/off values appear here."),
    listed.length < names.length && button(`List all ${names.length} fields`, () => {
      this.#listsAll = true;
      this.#tabulate(numbers, chosen);
    }));
  }
}
