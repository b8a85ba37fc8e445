// The range of time that a page shows: one that follows the present, or a fixed one.
import { currentAddress, remember } from "../address.js";
import { button, h, select } from "../dom.js";
import { DAY, HOUR, iso, localTime, MINUTE, moment, SECOND } from "../format.js";
import { CALENDAR, previous } from "./steps.js";

/** @type {[string, string, number][]} Each has a name for the address, a label and a length. */
export const PRESETS = [["15m", "15 min", 15 * MINUTE], ["1h", "1 h", HOUR], ["24h", "24 h", DAY],
  ["7d", "7 d", 7 * DAY], ["30d", "30 d", 30 * DAY], ["1y", "1 y", 365 * DAY],
  ["all", "All", Infinity]];
const SHORTEST = 20;
const EARLIEST = Date.parse("1700-01-01");

export class TimeRange {
  /** `to` is not included. */
  from = 0;
  to = 0;
  /** How far back it reaches from the present; 0 if it is fixed. */
  reach = 0;
  /** @type {(() => unknown)[]} Told of each choice, but not as the present moves on. */
  listeners = [];
  #presets = PRESETS.map(([name, label]) => button(label, () => this.#choose({ range: name })));
  #inputs = ["From", "To"].map((label) => h("input", {
    type: "datetime-local", step: 1, name: label.toLowerCase(), "aria-label": label,
    onchange: () => this.#takeTyped() }));
  #problem = h("span", { class: "problem", role: "alert" });
  #wasTyped = false;

  /**
   * @param {string} usual the preset unless the address has another
   * @param {{oldest: (signal: AbortSignal) => Promise<number>, newest: () => number}} [data]
   *   these give 0 if there is none; without them, All is not offered
   */
  constructor(usual, data) {
    this.usual = usual;
    this.data = data ?? { oldest: async () => 0, newest: () => 0 };
    if (!data) this.#presets.pop();
    /** @param {string} sign @param {string} label @param {number} low @param {number} high */
    const mover = (sign, label, low, high) => button(sign, () => {
      const length = this.to - this.from;
      this.zoom(this.from + low * length, this.to + high * length);
    }, { "aria-label": label, title: label });
    const steps = select([["", "Any step"], ...CALENDAR.map(({ name }) =>
      /** @type {[string, string]} */ ([name, `By ${name}`]))],
    { name: "step", "aria-label": "Step", onchange: () => {
      remember({ step: steps.value }, true);
      for (const listener of this.listeners) listener();
    } }, this.step?.name);
    this.element = h("section", { class: "card range", "aria-label": "Range" },
      h("div", { class: "segments" }, ...this.#presets),
      h("div", { class: "segments" }, button("Last month", () => this.#showPrevious("month")),
        button("Last year", () => this.#showPrevious("year"))),
      h("div", { class: "segments" }, mover("‹", "Earlier", -0.5, -0.5),
        mover("−", "Zoom out", -0.5, 0.5), mover("+", "Zoom in", 0.25, -0.25),
        mover("›", "Later", 0.5, 0.5)),
      h("div", { class: "typed" }, this.#inputs[0], "to", this.#inputs[1]), steps,
      this.#problem);
    this.#readAddress();
  }

  /** The one that was chosen, if any. */
  get step() {
    return CALENDAR.find(({ name }) => name === currentAddress().query.get("step"));
  }

  get text() {
    return `${moment(this.from)} to ${moment(this.to)}`;
  }

  /** As the API takes it. */
  get query() {
    return { from: iso(this.from), to: iso(this.to) };
  }

  showAll = () => this.#choose({ range: "all" });

  /** @param {number} from @param {number} to */
  zoom = (from, to, isTyped = false) => {
    const start = Math.min(Math.max(EARLIEST, Math.floor(from)), Date.now() + 3650 * DAY);
    const end = Math.min(Math.max(Math.ceil(to), start + SHORTEST), Date.now() + 7300 * DAY);
    this.#choose({ from: iso(start), to: iso(end) }, isTyped);
  };

  /** Moves on with the present. @param {AbortSignal} signal */
  async settle(signal) {
    const reach = this.reach;
    const oldest = reach === Infinity ? await this.data.oldest(signal) : 0;
    if (!reach || reach !== this.reach) return;
    const newest = this.data.newest();
    this.to = 1 + (oldest && newest ? newest : Math.max(Date.now(), newest));
    this.from = oldest ? Math.min(oldest, this.to - SECOND)
      : this.to - (reach === Infinity ? HOUR : reach);
    this.#showTimes();
  }

  /** @param {"month" | "year"} unit */
  #showPrevious(unit) {
    const [from, to] = previous(unit);
    this.zoom(from, to);
  }

  /** @param {{range?: string, from?: string, to?: string}} choice */
  #choose({ range, from, to }, isTyped = false) {
    // Each key changes the range, and Back undoes them all at once.
    remember({ range, from, to }, !(isTyped && this.#wasTyped));
    this.#wasTyped = isTyped;
    this.#readAddress();
    for (const listener of this.listeners) listener();
  }

  #takeTyped() {
    const [from, to] = this.#inputs.map((input) => Date.parse(input.value));
    // A year is 0002 and 0020 on its way to 2025.
    if (!(from >= EARLIEST && to >= EARLIEST)) return;
    if (from < to) this.zoom(from, to, true);
    else this.#problem.textContent = "From must be before To.";
  }

  #readAddress() {
    const { query } = currentAddress();
    const [from, to] = ["from", "to"].map((name) => Date.parse(query.get(name) ?? ""));
    const named = (/** @type {string?} */ name) => PRESETS.find((preset) => preset[0] === name);
    this.reach = from < to ? 0 : (named(query.get("range")) ?? named(this.usual))?.[2] ?? HOUR;
    if (!this.reach) [this.from, this.to] = [from, to];
    this.#presets.forEach((preset, index) => {
      preset.ariaPressed = String(PRESETS[index][2] === this.reach);
    });
    this.#problem.textContent = "";
    if (!this.reach) this.#showTimes();
  }

  #showTimes() {
    if (this.#inputs.some((input) => input === document.activeElement)) return;
    [this.#inputs[0].value, this.#inputs[1].value] =
      [this.from, Math.ceil(this.to / SECOND) * SECOND].map(localTime);
  }
}
