// The HTTP API, and the shapes of what it gives.

/**
 * @typedef {{user: string, role: string, csrf: string, version: string,
 *   map: {tiles: string?, credit: string?}}} Me
 * @typedef {{lat: number, lon: number}} Place
 * @typedef {{m: number, n: number, pj: number, di: number, oldest: number, end: number}} Ring
 * @typedef {{id: string, version: number, name: string?, description: string?, place: string?,
 *   location: Place?}} Sited
 * @typedef {Sited & {owner: string?}} Gateway
 * @typedef {Sited & {gateway: string?, position: Place?, status: string?, type: string?,
 *   broker: string?, registered: string?, datatype: object?, prototype?: object?, ring?: Ring?,
 *   datafifo: {m?: number, n?: number, time?: string, interval?: number}?}} Device
 * @typedef {{id: string, version: number, name: string?, role: string,
 *   tokens: {name: string, created: string}[]}} User
 * @typedef {{seq?: number, time: string, fields: Record<string, unknown>}} Point
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query
 */

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {{me: Me?, onLogout: () => void}} */
export const session = { me: null, onLogout() {} };

export const isAdmin = () => session.me?.role === "admin";

/** @param {string[]} parts @param {Query} [query] */
export function urlOf(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return `api/v1/${parts.map(encodeURIComponent).join("/")}${search ? "?" : ""}${search}`;
}

/** @param {string} url @param {RequestInit} init @returns {Promise<any>} */
async function call(url, init) {
  const response = await fetch(url, init).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError(0, "ringstore does not answer");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401 && session.me) session.onLogout();
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `error ${response.status}`);
}

/** @param {string[]} parts @param {Query} [query] @param {AbortSignal} [signal] */
export const get = (parts, query, signal) => call(urlOf(parts, query), { signal });

/** @param {string} method @param {string[]} parts @param {unknown} [body] @param {Query} [query] */
export const send = (method, parts, body, query) => call(urlOf(parts, query), {
  method,
  headers: { "Content-Type": "application/json", "X-CSRF-Token": session.me?.csrf ?? "" },
  body: JSON.stringify(body),
});
