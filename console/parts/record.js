// What the registry says of a device, and what an admin can do to it.
import { addressOf } from "../address.js";
import { ApiError, get, isAdmin } from "../api.js";
import { button, card, empty, fill, h, pill, refill } from "../dom.js";
import { bytes, DAY, declaredIn, degrees, moment, span, tagLines, visibleId } from "../format.js";
import { editDevice, remove } from "./editors.js";
import { exportPoints } from "./exporting.js";
import { deleteStretch, merge, rename, resizeRing } from "./rewrites.js";
import { ringDrawing } from "./ring.js";

/** @typedef {import("../api.js").Device} Device */

/** @param {[string, import("../dom.js").Child][]} rows those without a value are left out */
const facts = (rows) => h("dl", {}, ...rows.filter(([, value]) => value)
  .flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {Device} device */
const details = ({ id, type, gateway, place, location, position, registered, broker, datatype,
  datafifo, tags }) => facts([["Id", visibleId(id)], ["Type", type], ["Gateway", gateway],
  ["Tags", tagLines(tags).join(", ")],
  ["Place", place], ["Location", degrees(location)],
  ["Map", (position || location) && h("a", { href: addressOf("map", { device: id }) }, "Show it")],
  ["Prototype", datatype && "its own"], ["Interval", datafifo?.interval && span(datafifo.interval)],
  ["Registered", registered && moment(registered)], ["Broker", broker?.split(":")[0]]]);

/**
 * @param {{bytes: number?, oldest: string?, lasts_days: number?, rollups: string?,
 *   rollups_from: string?}} usage
 */
const usageFacts = (usage) => facts([
  ["Takes", usage.bytes && `${bytes(usage.bytes)} before compression`],
  ["Lasts", usage.lasts_days && `about ${span(usage.lasts_days * DAY)}`],
  ["Oldest point", usage.oldest && moment(usage.oldest)], ["Rollups", usage.rollups],
  ["Rollups from", usage.rollups_from && moment(usage.rollups_from)]]);

export class DeviceRecord {
  live = h("span", { role: "status" });
  #title = h("h1");
  #status = h("span");
  #ring = h("div");
  #usage = h("div");
  #about = h("div");

  /**
   * @param {AbortSignal} page @param {Device} device
   * @param {{range: () => import("./range.js").TimeRange, onRewrite: () => void,
   *   onGone: () => void}} owner
   */
  constructor(page, device, owner) {
    this.page = page;
    this.device = device;
    this.owner = owner;
    this.declared = declaredIn(device.prototype);
    /** @param {string} label @param {(device: Device) => Promise<unknown>} change */
    const action = (label, change) => isAdmin() && button(label, () => change(this.device));
    /** @param {Promise<boolean>} done */
    const rewrite = async (done) => await done && owner.onRewrite();
    this.top = h("div", {}, h("div", { class: "heading" }, this.#title,
      h("div", { class: "actions" },
        button("Export", () => exportPoints(device.id, owner.range())),
        action("Edit", (current) => editDevice(current).then(() => this.reload())),
        action("Remove", async (current) => {
          if (await remove("device", current)) location.hash = "#/devices";
        }))),
    h("p", { class: "facts" }, this.#status, this.live));
    this.side = h("div", {},
      card("Ring", h("div", { class: "stack" }, this.#ring, this.#usage),
        action("Resize", (current) => rewrite(resizeRing(current)))),
      card("Details", this.#about),
      isAdmin() && card("Change its history", h("div", { class: "actions" },
        action("Delete a stretch", (current) => rewrite(deleteStretch(current, owner.range()))),
        action("Rename", rename), action("Merge", merge))));
    this.#draw();
    this.loadUsage();
  }

  /** The page is of use without it. */
  async loadUsage() {
    const usage = await get(["devices", this.device.id, "usage"], {}, this.page).catch(() => null);
    if (usage) fill(this.#usage, usageFacts(usage));
  }

  async reload() {
    try {
      this.device = await get(["devices", this.device.id], {}, this.page);
      this.declared = declaredIn(this.device.prototype);
      this.#draw();
    } catch (error) {
      // While its dialog is open, the admin is the one who is taking it away.
      const isGone = error instanceof ApiError && error.status === 404;
      if (isGone && !document.querySelector("dialog [aria-busy=true]")) this.owner.onGone();
    }
  }

  #draw() {
    const { id, name, description, ring } = this.device;
    document.title = `${name || id} · ringstore`;
    refill(this.#title, visibleId(name || id));
    refill(this.#status, pill(this.device), description && ` · ${description}`);
    refill(this.#ring,
      ring ? ringDrawing(ring) : empty("No ring yet", "It is made with the first point."));
    refill(this.#about, details(this.device));
  }
}
