// Writing an alert rule, and trying it on a device's past.
import { find, get, send } from "../api.js";
import { h, sentence } from "../dom.js";
import { counted, DAY, degrees, HOUR, MINUTE, reading, SECOND, tagLines } from "../format.js";
import { changesTable } from "./alert-lists.js";
import { ask } from "./dialog.js";
import { placeIn, tagsIn, versioned } from "./editors.js";

/** @typedef {import("./dialog.js").Values} Values */
/** @typedef {{id: string, version: number} & Record<string, any>} Rule */

/** @type {[string, string][]} */
const SCOPES = [["", "All devices"], ["device", "One device"], ["gateway", "A gateway's devices"],
  ["type", "The devices of a type"]];
/** @type {[string, string][]} */
const TESTS = [["above", "is above"], ["below", "is below"], ["equals", "equals"],
  ["silent", "is silent for"], ["outside", "is outside"], ["inside", "is inside"],
  ["problem", "is ringstore, and has a problem"]];
/** @type {[string, string][]} */
const PROBLEMS = [["broker-lost", "A broker is lost"], ["database-down", "MongoDB is down"],
  ["journal-filling", "A journal is over half full"]];
/** @type {[string, string][]} */
const SERVICES = [["", "JSON, or the body below"], ["alertmanager", "Alertmanager"],
  ["discord", "Discord"], ["gotify", "Gotify"], ["ntfy", "ntfy"], ["pushover", "Pushover"],
  ["slack", "Slack"], ["teams", "Teams"], ["telegram", "Telegram"]];
/** @type {[string, number][]} */
const UNITS = [["d", DAY], ["h", HOUR], ["m", MINUTE], ["s", SECOND], ["ms", 1]];
const PREVIEWED_MAX = 10;

/** @param {number?} ms */
function duration(ms) {
  const [unit, size] = UNITS.find(([, length]) => (ms ?? 0) % length === 0) ?? UNITS[4];
  return ms ? `${ms / size}${unit}` : "";
}

/** @param {[string, string][]} choices @param {Rule} [rule] */
const keyIn = (choices, rule) => choices.find(([key]) => rule?.[key] != null) ?? choices[0];

/** @param {Rule} rule */
export function scopeOf(rule) {
  const [key] = keyIn(SCOPES, rule);
  const tags = tagLines(rule.tags).join(", ");
  return `${key ? `${key} ${rule[key]}` : "all"}${tags && ` with ${tags}`}`;
}

/** @param {Values} values */
const isOnPlace = ({ test }) => test === "outside" || test === "inside";

/** @param {string | string[]} [texts] */
const listed = (texts) => [texts ?? []].flat().join(", ");

/** @param {string} text */
const unlisted = (text) => (text.trim() ? text.trim().split(/\s*,\s*/) : null);

/** @param {Values} values */
const isMail = ({ webhook }) => /^smtps?:/i.test(webhook);

/** @param {Values} values */
const isHttp = (values) => Boolean(values.webhook) && !isMail(values);

/** @param {Values} values */
const takesBody = (values) => isMail(values) || isHttp(values) && !values.service;

/** @param {Rule} rule */
export function conditionOf(rule) {
  const [key, words] = keyIn(TESTS, rule);
  if (key === "problem") return PROBLEMS.find(([name]) => name === rule.problem)?.[1] ?? words;
  const limit = isOnPlace({ test: key }) ? `${rule[key].radius} m around ${degrees(rule[key])}`
    : key === "silent" ? duration(rule.silent) : reading(rule[key]);
  return `${listed(rule.field) || "it"} ${words} ${limit}${
    rule.for ? ` for ${duration(rule.for)}` : ""}`;
}

/** A number, true or false if it reads as one. @param {string} text */
function typed(text) {
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(text.trim())) {
    throw new Error(`write ${text} as ${text.replace(",", "")} or as ${text.replace(",", ".")}`);
  }
  if (/^-?\d+([.,]\d+)?(e-?\d+)?$/i.test(text.trim())) return Number(text.replace(",", "."));
  return /^(true|false)$/.test(text) ? text === "true" : text || null;
}

/** @param {Values} values */
const isOnField = ({ test }) => ["above", "below", "equals"].includes(test);

/** @param {Values} values */
const hasClear = (values) => isOnField(values) || isOnPlace(values);

/** @param {Values} values */
function settingsOf(values) {
  const { scope, name, test, limit, silent, centre, radius, clear, description } = values;
  const field = unlisted(values.field);
  const condition = isOnField(values) ? { field, [test]: typed(limit) }
    : isOnPlace(values) ? { [test]: { ...placeIn(centre), radius: typed(radius) } }
      : test === "silent" ? { field, silent } : { problem: values.problem };
  return { device: null, gateway: null, type: null, ...scope && { [scope]: name }, ...condition,
    tags: values.tags.trim() ? tagsIn(values.tags) : null,
    clear: hasClear(values) ? typed(clear) : null, for: values.for || null,
    description: description || null };
}

/**
 * Lists show names, but a rule needs the id. An unknown one may be of a device that is yet to come.
 * @param {string} kind @param {string} text
 */
async function idOf(kind, text) {
  if (!text || !["device", "gateway"].includes(kind) || await find(kind, text)) return text;
  /** @type {import("../api.js").Sited[]} */
  const found = (await get([`${kind}s`], { search: text, limit: 1000 }))[`${kind}s`];
  const ids = found.filter(({ name }) => name?.toLowerCase() === text.toLowerCase())
    .map(({ id }) => id);
  if (ids.length > 1) throw new Error(`several have this name; give one of ${ids.join(", ")}`);
  return ids[0] ?? text;
}

/** @param {Values} values @returns {Promise<Values>} */
const withIds = async (values) => ({ ...values, name: await idOf(values.scope, values.name),
  sample: await idOf("device", values.sample) });

/** @param {Values} values @returns {Record<string, unknown>} */
function bodyOf(values) {
  const headers = values.headers.split(/\r?\n/).filter((line) => line.trim());
  return { ...settingsOf(values), repeat: values.repeat || null, webhook: values.webhook || null,
    service: isHttp(values) && values.service || null,
    body: takesBody(values) && values.body.replaceAll("\r", "") || null,
    mail_to: isMail(values) ? unlisted(values.mail_to) : null,
    mail_from: isMail(values) && values.mail_from || null,
    ...isHttp(values) && headers.length && { headers } };
}

/** @param {Values} values */
async function preview(values) {
  const { count, changes, warnings } = await send("POST", ["alert-trial"], settingsOf(values),
    { device: values.scope === "device" ? values.name : values.sample });
  return h("div", {}, h("p", {}, `In the last 30 days it would have made ${
    counted(count, "change")}${count > PREVIEWED_MAX ? "; the latest are below" : ""}.`),
  ...warnings.map((/** @type {string} */ text) => h("p", {}, sentence(text))),
  count > 0 && changesTable(changes.slice(0, PREVIEWED_MAX)
    .map((/** @type {object} */ change) => ({ ...change, alert: values.id,
      unit: values.test === "silent" ? "s" : isOnPlace(values) ? "m" : undefined }))));
}

/** @param {Rule} [rule] @returns {import("./dialog.js").Field[]} */
function fieldsOf(rule) {
  const [[scope], [test]] = [keyIn(SCOPES, rule), keyIn(TESTS, rule)];
  const testIs = (/** @type {string} */ key) => (/** @type {Values} */ now) => now.test === key;
  return [
    ...rule ? [] : [{ name: "id", label: "Name", required: true }],
    { name: "scope", label: "For", choices: SCOPES, value: scope },
    { name: "name", label: "Its id or name", value: rule?.[scope], when: (now) => !!now.scope,
      keys: ["device", "gateway", "type"] },
    { name: "tags", label: "Only with these tags", type: "code",
      value: tagLines(rule?.tags).join("\n"), hint: "Optional: one on each line, as in floor=2" },
    { name: "field", label: "Field", value: listed(rule?.field),
      when: (now) => isOnField(now) || now.test === "silent",
      hint: "Several with commas; * stands for any text" },
    { name: "test", label: "Fires when it", choices: TESTS, value: test },
    { name: "limit", label: "Value", value: isOnField({ test }) ? rule?.[test] : "",
      when: isOnField, keys: ["above", "below", "equals"] },
    { name: "silent", label: "Time", value: duration(rule?.silent), hint: "As in 10m or 2h",
      when: testIs("silent") },
    { name: "centre", label: "Place", value: degrees(rule?.outside ?? rule?.inside),
      when: isOnPlace, keys: ["outside", "inside"],
      hint: "Latitude and longitude, as in 48.14, 11.58" },
    { name: "radius", label: "Metres around it", value: (rule?.outside ?? rule?.inside)?.radius,
      when: isOnPlace },
    { name: "problem", label: "Problem", choices: PROBLEMS, value: rule?.problem ?? "broker-lost",
      when: testIs("problem") },
    { name: "for", label: "Only after", value: duration(rule?.for), hint: "Optional, as in 10m" },
    { name: "clear", label: "Resolves only at", value: rule?.clear,
      hint: "Optional; it keeps a value near the limit from flapping",
      when: hasClear },
    { name: "repeat", label: "Remind every", value: duration(rule?.repeat),
      hint: "Optional, as in 4h" },
    { name: "description", label: "Description", value: rule?.description },
    { name: "webhook", label: "Webhook", value: rule?.webhook,
      hint: "Optional: a URL to call, or a mail server as in smtps://user:password@host" },
    { name: "mail_to", label: "Mail to", value: listed(rule?.mail_to), when: isMail,
      hint: "Several with commas" },
    { name: "mail_from", label: "Mail from", value: rule?.mail_from, when: isMail,
      hint: "Optional" },
    { name: "service", label: "It takes", choices: SERVICES, value: rule?.service ?? "",
      when: isHttp },
    { name: "body", label: "Body", type: "code", value: rule?.body, when: takesBody,
      hint: "Optional: a template, as in {{name}} is at {{value}} {{unit}}" },
    { name: "headers", label: "Its headers", type: "code", when: isHttp,
      hint: "One on each line. Empty keeps those that it has, unless the URL changes." },
    { name: "sample", label: "Device to preview it on", when: (now) => now.scope !== "device" }];
}

/** @param {Rule} [rule] @returns {Promise<string[] | null>} the warnings, once it is saved */
export async function editRule(rule) {
  const change = rule && versioned("alert", rule);
  const fields = fieldsOf(rule);
  /** @type {any} */
  let saved = null;
  await ask({
    title: rule ? `Edit ${rule.id}` : "Add an alert", action: rule ? "Save" : "Add", fields,
    preview: async (values) => preview({ id: rule?.id ?? "", ...await withIds(values) }),
    async submit(values) {
      const body = bodyOf(await withIds(values));
      if (!change) {
        saved = await send("POST", ["alerts"], { ...body, id: values.id.trim() });
        return;
      }
      // Only what was changed is sent. The URL, for one, is shown without its password.
      const before = bodyOf(Object.fromEntries(fields.map(({ name, value }) =>
        [name, String(value ?? "")])));
      const changed = Object.fromEntries(Object.entries(body)
        .filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key])));
      const isOfOtherKind = !(values.test in before);
      saved = await change((version) => send("PATCH", ["alerts", rule.id],
        { ...isOfOtherKind && settingsOf({ ...values, name: String(body[values.scope]) }),
          ...changed, version }));
    },
  });
  return saved && (saved.warnings ?? []);
}
