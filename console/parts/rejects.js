// Rejected messages, with their cause and raw payload.
import { get } from "../api.js";
import { deviceLink, empty, fill, h } from "../dom.js";
import { bytes, moment } from "../format.js";
import { loader } from "../tasks.js";

/**
 * @typedef {{time: string, topic: string, device: string, cause: string, partial: boolean,
 *   size: number, payload?: string, payload_hex?: string}} Reject
 */

const HEX_SHOWN = 512;

/** @param {Reject} reject */
function item(reject) {
  const payload = reject.payload ?? reject.payload_hex?.slice(0, HEX_SHOWN).replace(/../g, "$& ");
  return h("li", {}, h("div", { class: "cause" }, reject.cause),
    h("div", { class: "facts" }, h("span", {}, moment(reject.time)),
      reject.device && deviceLink(reject.device), h("code", {}, reject.topic),
      h("span", {}, bytes(reject.size)), reject.partial && h("span", {}, "the rest was stored")),
    payload && h("pre", { tabindex: 0 }, payload));
}

/** @param {AbortSignal} page @param {string} [device] */
export function rejects(page, device) {
  const element = h("div");
  const list = h("ul", { class: "rejects" });
  let shown = "";
  const reload = loader(element, page, async (signal) => {
    const reply = await get(["rejects"], { device, limit: device ? 5 : 10 }, signal);
    // Drawing the same again would end a selection of text.
    if (list.isConnected && shown === JSON.stringify(reply)) return;
    shown = JSON.stringify(reply);
    fill(list, ...reply.rejects.map(item));
    fill(element, reply.rejects.length ? list : empty("No rejected messages",
      "A message that cannot be stored appears here, with the cause."));
  });
  reload();
  return { element, reload };
}
