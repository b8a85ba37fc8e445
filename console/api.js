// The HTTP API, and the shapes of what it gives.
import { parsePoints } from "./format.js";

/**
 * @typedef {{user: string, role: string, csrf: string, version: string,
 *   map: {tiles: string?, credit: string?}}} Me
 * @typedef {{lat: number, lon: number}} Place
 * @typedef {{m: number, n: number, pj: number, di: number, oldest: number, end: number}} Ring
 * @typedef {{id: string, version: number, name: string?, description: string?, place: string?,
 *   location: Place?}} Sited
 * @typedef {Sited & {owner: string?}} Gateway
 * @typedef {Sited & {gateway: string?, position: Place?, status: string?, type: string?,
 *   tags?: Record<string, string>?,
 *   broker: string?, registered: string?, datatype: object?, prototype?: object?, ring?: Ring?,
 *   datafifo: {m?: number, n?: number, time?: string, interval?: number,
 *     rollups?: string}?}} Device
 * @typedef {{id: string, version: number, name: string?, role: string,
 *   tokens: {name: string, created: string}[]}} User
 * @typedef {{seq?: number, time: string, _clock?: unknown, fields: Record<string, unknown>}} Point
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query
 */

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {{me: Me?, onChange: (news?: string) => void}} */
export const session = { me: null, onChange() {} };

export const isAdmin = () => session.me?.role === "admin";

/** @param {string} [news] why, unless the user has asked for it */
export function endSession(news) {
  session.me = null;
  session.onChange(news);
}

/** A browser would drop "." and ".." from a path. @param {string} part */
const inPath = (part) => `${/^\.\.?$/.test(part) ? "+" : ""}${encodeURIComponent(part)}`;

/** Names as one parameter, whatever commas they hold. @param {string[]} names */
export const listOf = (names) =>
  names.map((name) => `"${name.replace(/["\\]/g, "\\$&")}"`).join();

/** @param {string[]} parts @param {Query} [query] */
export function urlOf(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return `api/v1/${parts.map(inPath).join("/")}${search ? "?" : ""}${search}`;
}

/** @param {string} url @param {RequestInit} init */
export async function fetchOk(url, init) {
  const response = await fetch(url, init).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError(0, "ringstore does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && session.me) endSession("Your session has ended. Log in again.");
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `error ${response.status}`;
  // The driver's words are for the log.
  const isOutage = response.status === 503 && /MongoDB: |servers?\b|socket|\w:\d+/.test(message);
  throw new ApiError(response.status,
    isOutage ? "MongoDB does not answer; the broker's log says why" : message);
}

/** @param {string} url @param {RequestInit} init @returns {Promise<any>} */
async function call(url, init) {
  const response = await fetchOk(url, init);
  if (response.status === 204) return null;
  const isOfPoints = /\/points\?/.test(url) && !/[?&](every|stats)=/.test(url);
  return isOfPoints ? parsePoints(await response.text()) : response.json();
}

/** @param {string[]} parts @param {Query} [query] @param {AbortSignal} [signal] */
export const get = (parts, query, signal) => call(urlOf(parts, query), { signal });

/** A record, or null if there is none. @param {string} kind @param {string} id */
export const find = (kind, id) => get([`${kind}s`, id]).catch((error) => {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
});

/** Follows a login in another tab, and a change of role. Says whether all is as it was. */
export async function reviewSession() {
  const before = session.me;
  /** @type {Me} */
  const me = await get(["me"]);
  if (!before || !session.me) return false;
  session.me = me;
  if (me.user !== before.user) session.onChange(`You have logged in as ${me.user} in another tab.`);
  else if (me.role !== before.role) session.onChange(`Your role is now ${me.role}.`);
  return me.user === before.user && me.role === before.role;
}

/** @param {string} method @param {string[]} parts @param {unknown} [body] @param {Query} [query] */
export async function send(method, parts, body, query) {
  const csrf = session.me?.csrf;
  const attempt = () => call(urlOf(parts, query), {
    method,
    headers: { "Content-Type": "application/json", "X-CSRF-Token": session.me?.csrf ?? "" },
    body: JSON.stringify(body),
  });
  try {
    return await attempt();
  } catch (error) {
    const isRefused = error instanceof ApiError && error.status === 403;
    if (isRefused && await reviewSession() && session.me?.csrf !== csrf) return attempt();
    throw error;
  }
}

/**
 * Follows the cursors of a list, up to about `most` items.
 * @param {string[]} parts @param {string} key of the items @param {Query} query
 * @param {AbortSignal} [signal] @returns {Promise<{items: any[], hasMore: boolean}>}
 */
export async function getAll(parts, key, query, signal, most = 10000) {
  const items = [];
  let cursor = null;
  do {
    const reply = await get(parts, { limit: 2000, ...query, cursor }, signal);
    items.push(...reply[key]);
    cursor = reply.next;
  } while (cursor && items.length < most);
  return { items, hasMore: Boolean(cursor) };
}
