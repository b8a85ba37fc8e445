// Loading and repeating, for as long as a page is open.
import { failure, fill, loading } from "./dom.js";
import { parsePoints } from "./format.js";

const IDLE_PARTS = 10;
const LONGEST_REST = 30000;
const TYPING_PAUSE = 200;

/**
 * Gives a function that runs the task, and cancels the run before. The place shows that it is
 * loading, and any failure.
 * @param {HTMLElement} place @param {AbortSignal} page
 * @param {(signal: AbortSignal) => Promise<void>} task
 */
export function loader(place, page, task) {
  let current = new AbortController();
  if (!place.firstChild) fill(place, loading());
  return async function run() {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([page, current.signal]);
    place.ariaBusy = "true";
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) fill(place, failure(error, run));
    }
    if (!signal.aborted) place.ariaBusy = "false";
  };
}

/**
 * Runs the task with this pause in between, while the page is in sight.
 * @param {number} pause @param {AbortSignal} page @param {() => unknown} task
 */
export async function repeat(pause, page, task) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (page.aborted) return;
    if (!document.hidden) await task();
  }
}

/**
 * The same for a task that may be hard work for the server, which is then asked less often.
 * @param {number} pause @param {AbortSignal} page @param {() => Promise<unknown>} task
 */
export function repeatGently(pause, page, task) {
  let due = 0;
  repeat(pause, page, async () => {
    const start = Date.now();
    if (start < due) return;
    await task();
    due = Date.now() + Math.min(IDLE_PARTS * (Date.now() - start), LONGEST_REST);
  });
}

/**
 * Runs the task once the typing has paused.
 * @param {AbortSignal} page @param {() => unknown} task
 */
export function afterTyping(page, task) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => page.aborted || task(), TYPING_PAUSE);
  };
}

/**
 * Follows server-sent points. A browser has few connections, so a hidden page gives its own up.
 * @param {string} url @param {AbortSignal} page
 * @param {{point: (point: import("./api.js").Point) => void, gap: () => void,
 *   state: (live: boolean) => void}} on
 */
export function follow(url, page, on) {
  /** @type {EventSource?} */
  let source = null;
  const connect = () => {
    source?.close();
    if (page.aborted || document.hidden) return;
    source = new EventSource(url);
    source.onmessage = (event) => on.point(parsePoints(event.data));
    source.addEventListener("gap", on.gap);
    source.onerror = () => on.state(false);
    source.onopen = () => {
      on.state(true);
      on.gap();
    };
  };
  document.addEventListener("visibilitychange", connect, { signal: page });
  page.addEventListener("abort", connect);
  repeat(5000, page, () => source?.readyState === EventSource.CLOSED && connect());
  connect();
}
