// Steps of time by the calendar, in the browser's zone.
import { DAY, HOUR } from "../format.js";

/**
 * @typedef {{name: string, every: string, length: number,
 *   advance: (date: Date) => unknown}} Step `every` is as the API takes it; `length` is a usual one
 */

/** @type {Step[]} */
export const CALENDAR = [
  { name: "hour", every: "1h", length: HOUR, advance: (date) => date.setTime(+date + HOUR) },
  { name: "day", every: "1d", length: DAY, advance: (date) => date.setDate(date.getDate() + 1) },
  { name: "week", every: "1w", length: 7 * DAY,
    advance: (date) => date.setDate(date.getDate() + 7) },
  { name: "month", every: "1mo", length: 30 * DAY,
    advance: (date) => date.setMonth(date.getMonth() + 1) },
  { name: "year", every: "1y", length: 365 * DAY,
    advance: (date) => date.setFullYear(date.getFullYear() + 1) }];

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {Step} step @param {number} start */
export function endOf(step, start) {
  const date = new Date(start);
  step.advance(date);
  return +date;
}

/** The whole month or year before the present one. @param {"month" | "year"} unit */
export function previous(unit) {
  const [year, month] = [new Date().getFullYear(), new Date().getMonth()];
  return unit === "month" ? [+new Date(year, month - 1), +new Date(year, month)]
    : [+new Date(year - 1, 0), +new Date(year, 0)];
}
