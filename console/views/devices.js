import { isAdmin } from "../api.js";
import { button, deviceLink, empty, fill, h, heading, pill } from "../dom.js";
import { ago, moment } from "../format.js";
import { editDevice } from "../parts/editors.js";
import { listing } from "../parts/listing.js";

/** @param {import("../api.js").Device} device */
function row({ id, name, status, type, gateway, place, datafifo }) {
  const time = datafifo?.time;
  return [
    h("div", {}, deviceLink(id, name), name && name !== id && h("small", {}, id)), pill(status),
    type, gateway, place, time ? h("span", { title: moment(time) }, ago(time)) : "–"];
}

/** @param {HTMLElement} root @param {AbortSignal} page @param {URLSearchParams} query */
export function showDevices(root, page, query) {
  const gateway = query.get("gateway");
  const list = listing(page, {
    name: "devices", row, query,
    columns: [["Device"], ["Status"], ["Type", "wide"], ["Gateway", "wide"], ["Place", "wide"],
      ["Last point"]],
    filters: [h("select", { name: "status", "aria-label": "Status" },
      h("option", { value: "" }, "On and off"), h("option", { value: "on" }, "On"),
      h("option", { value: "off" }, "Off"))],
    nothing: empty("No devices yet", isAdmin()
      ? "A device appears here with its first message."
      : "You see the devices of the gateways that an admin gives you."),
  });
  fill(root, heading(gateway ? `Devices of ${gateway}` : "Devices", isAdmin()
    && button("Add device", async () => await editDevice() && list.reload(), { class: "primary" })),
  list.element);
}
